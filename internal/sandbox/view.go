package sandbox

import (
	"cmp"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
)

// Kind says what a process in the sandbox finds at a path.
type Kind int

// The kinds.
const (
	// ReadOnly and Writable are the real file or folder.
	ReadOnly Kind = iota
	Writable
	// Layered is the real folder, copy-on-write: no change reaches it.
	Layered
	// Private is an empty folder in memory, and File a file there. Both are lost at the end.
	Private
	File
	// Script is an executable file of ours, at a path where nothing real is.
	Script
	// Link is a symbolic link.
	Link
)

// Mount is one path of a view. Path has no link in it.
type Mount struct {
	Path string
	Kind Kind
	// Source is where a Link leads, or the real path of what is shown at Path, if that differs.
	Source string
	// Content is a File's or a Script's.
	Content []byte
	// Make has a real folder made if it is missing. Anything else that is missing is left out.
	Make bool
	// Stays keeps the mount at its path, even where a [Substitution] puts a copy around it.
	Stays bool

	// Changes is the real folder that keeps what is written to a Layered mount, for the next sandbox. If
	// it is "", they are kept in memory, and where the kernel cannot do that the mount is of the kind Otherwise.
	Changes   string
	Otherwise Kind
}

func (m Mount) isReal() bool { return m.Kind == ReadOnly || m.Kind == Writable || m.Kind == Layered }

// View is all that a sandbox shows of the file system. What it does not list is absent.
type View struct{ mounts map[string]Mount }

// Add shows a path as m says, whatever has been said of it before. The links on the way to it are shown too.
func (v *View) Add(m Mount) {
	if v.mounts == nil {
		v.mounts = map[string]Mount{}
	}
	m.Path = v.follow(m.Path)
	v.mounts[m.Path] = m
}

// Put adds a file of ours at a path, whatever is there outside. It does not follow a link at that name.
func (v *View) Put(path string, content []byte) {
	path = filepath.Join(v.follow(filepath.Dir(path)), filepath.Base(path))
	v.mounts[path] = Mount{Path: path, Kind: File, Content: content}
}

// Show adds a path as read-only, unless it is missing or is shown already.
func (v *View) Show(path string) {
	if _, err := os.Stat(path); err != nil {
		return
	}
	if v.Shows(path) {
		v.follow(path)
		return
	}
	v.Add(Mount{Path: path, Kind: ReadOnly})
}

// AddLinks shows the links on the way to a path, which need not exist.
func (v *View) AddLinks(path string) { v.follow(path) }

// Protect makes a path read-only, if it would be writable.
func (v *View) Protect(path string) {
	if _, err := os.Stat(path); err == nil && v.IsWritable(path) {
		v.Add(Mount{Path: path, Kind: ReadOnly})
	}
}

// Hide covers a path with an empty one, if it would be shown as a part of something else.
func (v *View) Hide(path string) {
	info, err := os.Stat(path)
	holder := v.holder(files.Real(path))
	switch {
	case err != nil || !holder.isReal() || holder.Path == files.Real(path):
	case info.IsDir():
		v.Add(Mount{Path: path, Kind: Private})
	default:
		v.Add(Mount{Path: path, Kind: File})
	}
}

// Shows reports whether the real file at a path can be read.
func (v *View) Shows(path string) bool { return v.holder(files.Real(path)).isReal() }

// IsWritable reports whether a write to a path would reach the real file.
func (v *View) IsWritable(path string) bool { return v.holder(files.Real(path)).Kind == Writable }

// holder returns the mount that a real path lies in. All that is absent lies in a private root.
func (v *View) holder(path string) Mount {
	for ; ; path = filepath.Dir(path) {
		if m, found := v.mounts[path]; found {
			return m
		}
		if path == filepath.Dir(path) {
			return Mount{Path: path, Kind: Private}
		}
	}
}

// follow returns a path's real one, and adds each link that leads there.
func (v *View) follow(path string) string {
	const maxLinks = 40
	for range maxLinks {
		link, rest, found := firstLink(path)
		if !found {
			break
		}

		target, _ := os.Readlink(link)
		v.mounts[link] = Mount{Path: link, Kind: Link, Source: target}
		if !filepath.IsAbs(target) {
			target = filepath.Join(filepath.Dir(link), target)
		}
		path = filepath.Join(target, rest)
	}
	return path
}

func firstLink(path string) (link, rest string, found bool) {
	parts := strings.Split(filepath.Clean(path), "/")
	for i := 2; i <= len(parts); i++ {
		link = strings.Join(parts[:i], "/")
		if info, err := os.Lstat(link); err == nil && info.Mode().Type() == fs.ModeSymlink {
			return link, filepath.Join(parts[i:]...), true
		}
	}
	return "", "", false
}

// Clone returns a view that can be changed by itself.
func (v *View) Clone() *View { return &View{mounts: maps.Clone(v.mounts)} }

// Paths lists the mounts of some kinds, leaving out any that lies directly in another mount of those kinds.
func (v *View) Paths(kinds ...Kind) (paths []string) {
	for _, path := range slices.Sorted(maps.Keys(v.mounts)) {
		if slices.Contains(kinds, v.mounts[path].Kind) && !slices.Contains(kinds, v.holder(filepath.Dir(path)).Kind) {
			paths = append(paths, path)
		}
	}
	return paths
}

// ordered returns the mounts, parents first.
//
// Each folder between a writable one and a mount in it becomes a mount too. A process
// could otherwise rename such a folder, and make the protected path anew. A Layered mount protects nothing.
func (v *View) ordered() (mounts []Mount) {
	all := maps.Clone(v.mounts)
	for path, m := range v.mounts {
		holder := v.holder(filepath.Dir(path))
		if m.Kind == Link && holder.isReal() { // it is there already
			delete(all, path)
			continue
		}
		if m.Kind == Layered || holder.Kind != Writable {
			continue
		}
		for dir := filepath.Dir(path); dir != holder.Path; dir = filepath.Dir(dir) {
			source := cmp.Or(holder.Source, holder.Path) + strings.TrimPrefix(dir, holder.Path)
			all[dir] = Mount{Path: dir, Kind: Writable, Source: source}
		}
	}

	for _, path := range slices.Sorted(maps.Keys(all)) {
		mounts = append(mounts, all[path])
	}
	return mounts
}
