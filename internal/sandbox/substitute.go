package sandbox

import (
	"cmp"
	"maps"
	"path/filepath"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
)

// Substitution shows a folder at the path of the folder that it is a copy of. Copy and Original are real paths.
type Substitution struct {
	Copy     string
	Original string
	// Aside is where a process then finds what the view shows of the original.
	Aside string
}

// Substitute returns the view for a sandbox with the substitution. The copy's own path is a link there.
// The paths of the result are no longer the real ones, so it is only good for [Open].
func (v *View) Substitute(s Substitution) *View {
	mounts := map[string]Mount{}
	if holder := v.holder(s.Original); holder.isReal() {
		mounts[s.Aside] = Mount{Path: s.Aside, Kind: holder.Kind, Source: s.Original}
	}

	ofCopy := map[string]Mount{s.Copy: {Path: s.Copy, Kind: Link, Source: s.Original}}
	for path, m := range v.mounts {
		switch {
		case path == s.Aside:
		case files.Within(path, s.Copy):
			moved := m.moved(s.Copy, s.Original)
			ofCopy[moved.Path] = moved
		case files.Within(path, s.Original):
			moved := m.moved(s.Original, s.Aside)
			mounts[moved.Path] = moved
			if inCopy := m.moved(s.Original, s.Copy).Path; m.Stays && files.Real(inCopy) == inCopy {
				mounts[path] = m
			}
		default:
			mounts[path] = m
		}
	}

	maps.Copy(mounts, ofCopy)
	return &View{mounts: mounts}
}

// moved returns the mount with the same content, below another folder.
func (m Mount) moved(from, to string) Mount {
	m.Source = cmp.Or(m.Source, m.Path)
	m.Path = filepath.Join(to, strings.TrimPrefix(m.Path, from))
	return m
}
