// Package all lists the backends. Nothing else names them all.
package all

import (
	"fmt"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/backend/builtin"
	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli"
	"github.com/chokepoint-cli/chokepoint/internal/policy"
)

// Backends are what --backend, dispatch.backend and a task's backend key can choose from.
var Backends = backend.Kinds{
	claudecli.Kind,
	builtin.Kind,
}

// CheckConfig refuses a dispatch.backend that is not listed. Pass it to [policy.Load].
func CheckConfig(f *policy.File) error {
	if f.Dispatch.Backend == "" {
		return nil
	}
	if _, err := Backends.Named(f.Dispatch.Backend); err != nil {
		return fmt.Errorf("dispatch.backend: %w", err)
	}
	return nil
}
