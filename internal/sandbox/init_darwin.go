package sandbox

import "github.com/chokepoint-cli/chokepoint/internal/fault"

// Init is never started here.
func Init() int { return fault.ExitConfig }

// Seal has nothing to do here.
func Seal() {}
