package sandbox

import "github.com/chokepoint-cli/chokepoint/internal/fault"

// Init is never started here.
func Init() int { return fault.ExitConfig }

// Nest is never started here.
func Nest([]string) int { return fault.ExitConfig }

// Cover is never started here.
func Cover([]string) int { return fault.ExitConfig }

// Seal has nothing to do here.
func Seal() {}
