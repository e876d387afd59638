package fault

import (
	"errors"
	"fmt"
	"strings"
)

// Try ends the message with what to do about it.
func (e *Error) Try(format string, args ...any) *Error {
	e.fix = fmt.Sprintf(format, args...)
	e.Message += "; " + e.fix
	return e
}

// Try is [Error.Try] for an error that has no reason yet.
func Try(err error, format string, args ...any) error {
	return fixable{err, fmt.Sprintf(format, args...)}
}

type fixable struct {
	err error
	fix string
}

func (f fixable) Error() string { return f.err.Error() + "; " + f.fix }
func (f fixable) Unwrap() error { return f.err }

// Parts returns a message without the fix that Try gave it, and that fix.
func Parts(err error) (cause, fix string) {
	for inner := err; inner != nil && fix == ""; inner = errors.Unwrap(inner) {
		switch e := inner.(type) { //nolint:errorlint // the loop unwraps
		case *Error:
			fix = e.fix
		case fixable:
			fix = e.fix
		}
	}

	cause, endsWithFix := strings.CutSuffix(err.Error(), "; "+fix)
	if !endsWithFix {
		return cause, ""
	}
	return cause, fix
}
