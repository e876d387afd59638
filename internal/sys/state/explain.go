package state

import (
	"errors"
	"io/fs"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
)

// Explain turns a failure to use the state folder into a refusal. Other refusals pass through.
func Explain(err error) error {
	_, explained := errors.AsType[*fault.Error](err)
	switch {
	case err == nil || explained:
		return err
	case errors.Is(err, ErrBusy):
		return fault.New(fault.Cap, "%v", err).Try("try again later")
	case errors.Is(err, fs.ErrNotExist):
		return fault.New(fault.Config, "cannot use the state folder: %v", err).
			Try("it was deleted meanwhile, so try again")
	}
	return fault.New(fault.Config, "cannot use the state folder: %v", err).
		Try("free some space there, or make it writable")
}

// Fault is Explain for an error that must have a reason. An error without one counts as the config's.
func Fault(err error) *fault.Error { return fault.From(Explain(err), fault.Config) }
