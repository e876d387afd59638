package backend

import (
	"fmt"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/policy"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// Kind declares a backend: its names, what it can do, and how to make it. Package all lists them.
type Kind struct {
	// Name is the value of --backend, and what a row shows. Alias is another accepted value, or "".
	Name  string
	Alias string
	// Title is what a message calls the backend.
	Title string
	Can   job.Capabilities
	New   func(Host) Backend
}

// Host is what a backend knows of the machine.
type Host struct {
	Config *policy.Config
	// Self is the path of the chokepoint binary, or "".
	Self string
	// ReadOnly is true for a dry run, which must not even write a cache.
	ReadOnly bool
}

// Kinds are the backends that a pipeline can choose from.
type Kinds []Kind

// Named returns the backend with a name or an alias.
func (kinds Kinds) Named(name string) (Kind, error) {
	var valid []string
	for _, kind := range kinds {
		if name == kind.Name || (name == kind.Alias && name != "") {
			return kind, nil
		}
		valid = append(valid, kind.spelled())
	}

	err := fmt.Errorf("%q is not available", text.Line(name, job.MaxLabel))
	return Kind{}, fault.Try(err, "the backends are %s", strings.Join(valid, " and "))
}

func (k Kind) spelled() string {
	if k.Alias == "" {
		return k.Name
	}
	return k.Name + " (or " + k.Alias + ")"
}
