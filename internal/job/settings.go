package job

import "slices"

// Settings are the options that one table of a file gives.
type Settings []Setting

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
