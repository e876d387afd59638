package supervise

import "context"

// Launcher starts the processes of a run: plainly, or confined.
type Launcher interface {
	// Prepare does all that can refuse, and runs nothing of the child's.
	Prepare(ctx context.Context, spec Spec) (Prepared, error)
}

// Prepared is a child that is about to start.
type Prepared interface {
	Start() (*Process, error)
	// Close follows the child's Stop, or takes the place of Start.
	Close()
}

// Plain is the Launcher that does nothing more than [Start].
type Plain struct{}

// Prepare never refuses.
func (Plain) Prepare(_ context.Context, spec Spec) (Prepared, error) { return plainChild(spec), nil }

type plainChild Spec

func (c plainChild) Start() (*Process, error) { return Start(Spec(c)) }
func (plainChild) Close()                     {}
