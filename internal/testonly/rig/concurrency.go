package rig

// Concurrency reads a log in which each job wrote + as it began and - as it
// ended, and returns the most that ran at once and how many ended.
func Concurrency(log string) (most, ended int) {
	now := 0
	for _, mark := range log {
		switch mark {
		case '+':
			now++
		case '-':
			now, ended = now-1, ended+1
		}
		most = max(most, now)
	}
	return most, ended
}
