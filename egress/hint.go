package egress

import "fmt"

// hintedError is an error whose text ends with what to do about it.
type hintedError struct {
	problem error
	hint    string
}

func withHint(problem error, format string, args ...any) error {
	return hintedError{problem: problem, hint: fmt.Sprintf(format, args...)}
}

func (e hintedError) Error() string { return e.problem.Error() + "; " + e.hint }

// Unwrap returns the problem without its hint.
func (e hintedError) Unwrap() error { return e.problem }

// Hint lets package lane show the hint apart. It stands in for the module's
// own error type, which this package does not import.
func (e hintedError) Hint() string { return e.hint }
