package supervise

import "fmt"

// Failure is a helper's exit with a code other than 0.
type Failure struct {
	Code int
	// Said is its last line, without the credentials in its environment.
	Said string
}

func (f *Failure) Error() string {
	if f.Said == "" {
		return fmt.Sprintf("exited %d", f.Code)
	}
	return fmt.Sprintf("exited %d: %s", f.Code, f.Said)
}
