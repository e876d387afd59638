package job

import "slices"

// Settings are the options that one table of a file gives.
type Settings []Setting

// Defaults is a table of defaults, which may give any option of a one-shot run.
type Defaults struct{ Settings }

// FileDefaults is the heading of a task file's table of defaults.
const FileDefaults = "[defaults]"

// ExtraKeys implements config.Extensible.
func (d *Defaults) ExtraKeys() (keys []string) {
	for _, o := range Options {
		if o.For != Workers {
			keys = append(keys, o.TaskKey())
		}
	}
	return keys
}

// Extra implements config.Extensible.
func (d *Defaults) Extra(key string) any { return d.Add(key) }

// HasEmptyBranch reports whether branch is given as "", which would put a run in the user's checkout.
func (s Settings) HasEmptyBranch() bool {
	branch, given := s.Value("branch").(*string)
	return given && *branch == ""
}

// Add returns where the value of the option with that key goes.
func (s *Settings) Add(key string) any {
	i := slices.IndexFunc(Options, func(o Option) bool { return o.TaskKey() == key })
	setting := Options[i].NewSetting()
	*s = append(*s, setting)
	return setting.Value
}

// Value returns the value of the option with that flag, or nil if it is not given.
func (s Settings) Value(flag string) any {
	for _, setting := range s {
		if setting.Option.Flag == flag {
			return setting.Value
		}
	}
	return nil
}

// Has reports whether the option with that flag is given.
func (s Settings) Has(flag string) bool { return s.Value(flag) != nil }
