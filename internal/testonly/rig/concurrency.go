package rig

// Concurrency reads a log in which each job wrote + as it began and - as it
// ended, and returns the most that ran at once and how many ended.
func Concurrency(log string) (most, ended int) {
	running := 0
	for _, mark := range log {
		switch mark {
		case '+':
			running++
		case '-':
			running--
			ended++
		}
		most = max(most, running)
	}
	return most, ended
}
