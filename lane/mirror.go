package lane

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
)

const (
	manifestFile = ".seed-manifest.json"
	// oldMarkFile was written last by releases that kept no manifest, and replaced each item whole.
	oldMarkFile = ".seed-fingerprint"
	// folderVersion is the version of every folder.
	folderVersion = "folder"
)

// manifest lists what seeding has put in a profile. All else there is the user's.
type manifest struct {
	// Source is the fingerprint of what was copied, or "" while seeding is under way.
	Source string `json:"source"`
	// Copies has the versions that a path may have, from the top of the profile. There are two only after a crash.
	Copies map[string][]string `json:"copies"`
}

// readManifest takes a missing or broken file for an empty one, by which nothing is ours to remove.
func readManifest(profile string) manifest {
	var m manifest
	data, _ := os.ReadFile(filepath.Join(profile, manifestFile))
	if json.Unmarshal(data, &m) != nil || m.Copies == nil {
		return manifest{Copies: map[string][]string{}}
	}
	return m
}

func (m manifest) write(profile string) error {
	data, _ := json.Marshal(m) // strings always encode
	return state.Replace(filepath.Join(profile, manifestFile), data, state.Buffered)
}

func (m manifest) has(path, version string) bool { return slices.Contains(m.Copies[path], version) }

// adoptOldCopies adds what has not changed since a release without a manifest seeded the profile.
func (m manifest) adoptOldCopies(profile string) {
	mark, err := os.Stat(filepath.Join(profile, oldMarkFile))
	if err != nil || mark.Size() != 2*sha256.Size {
		return
	}

	for _, item := range seeded {
		for path, version := range versionsBelow(profile, item) {
			var stat unix.Stat_t
			err := unix.Lstat(filepath.Join(profile, path), &stat)
			if err == nil && !time.Unix(stat.Ctim.Unix()).After(mark.ModTime()) {
				m.Copies[path] = append(m.Copies[path], version)
			}
		}
	}
}

// mirror moves the files of staging into profile, and removes the earlier copies that staging lacks. source is
// the fingerprint of staging. It warns of each file of the user's that is in the way.
func mirror(staging, profile, source string) (warnings []string, err error) {
	old := readManifest(profile)
	old.adoptOldCopies(profile)
	fresh := versionsBelow(staging, ".")
	removeOutdated(profile, old, fresh)

	done := manifest{Source: source, Copies: map[string][]string{}}
	var moves []string
	for _, path := range slices.Sorted(maps.Keys(fresh)) {
		present := versionOf(profile, path)
		replaceable := old.Copies[path] != nil || path == settingsFile // the gates judge the user's settings, not the lane's
		switch {
		case !canHold(profile, path), present == fresh[path] && !old.has(path, present):
			continue
		case present == fresh[path]:
		case present == "", old.has(path, present) && present != folderVersion:
			moves = append(moves, path)
		case replaceable:
			aside, err := setAside(filepath.Join(profile, path))
			if err != nil {
				return warnings, err
			}
			warnings = append(warnings, fmt.Sprintf("the lane gets a copy of your %s, so its own is now %s", path, aside))
			moves = append(moves, path)
		default:
			warnings = append(warnings, fmt.Sprintf("the lane keeps its own %s; delete that to have yours copied",
				filepath.Join(profile, path)))
			continue
		}
		done.Copies[path] = []string{fresh[path]}
		old.Copies[path] = append(old.Copies[path], fresh[path])
	}

	old.Source = ""
	if err := old.write(profile); err != nil {
		return warnings, err
	}
	for _, path := range moves {
		if err := moveIn(staging, profile, path, fresh[path]); err != nil {
			return warnings, err
		}
	}
	return warnings, done.write(profile)
}

// removeOutdated removes the copies whose original is gone, unless they have been changed.
func removeOutdated(profile string, old manifest, fresh map[string]string) {
	for _, path := range slices.Backward(slices.Sorted(maps.Keys(old.Copies))) { // a folder comes after its files
		present := versionOf(profile, path)
		sameKind := (present == folderVersion) == (fresh[path] == folderVersion)
		isReplaced := fresh[path] != "" && sameKind
		if !isReplaced && filepath.IsLocal(path) && canHold(profile, path) && old.has(path, present) {
			_ = os.Remove(filepath.Join(profile, path)) // a folder stays if it holds something of the user's
		}
	}
}

// canHold is false if a file or a link of the user's stands where a folder above path belongs.
func canHold(profile, path string) bool {
	for dir := filepath.Dir(path); dir != "."; dir = filepath.Dir(dir) {
		if info, err := os.Lstat(filepath.Join(profile, dir)); err == nil && !info.IsDir() {
			return false
		}
	}
	return true
}

// moveIn renames a file into place, so that a running session never sees half of it.
func moveIn(staging, profile, path, version string) error {
	if version == folderVersion {
		return os.Mkdir(filepath.Join(profile, path), state.DirMode)
	}
	return os.Rename(filepath.Join(staging, path), filepath.Join(profile, path))
}

func setAside(path string) (aside string, err error) {
	for n := 1; ; n++ {
		aside = fmt.Sprint(path, ".set-aside-", n)
		if _, err := os.Lstat(aside); errors.Is(err, fs.ErrNotExist) {
			return aside, os.Rename(path, aside)
		}
	}
}

// versionsBelow returns the version of each path at and below item, from top. It follows no link.
func versionsBelow(top, item string) map[string]string {
	versions := map[string]string{}
	top = files.Real(top)
	_ = filepath.WalkDir(filepath.Join(top, item), func(path string, _ fs.DirEntry, err error) error {
		if path, isBelow := strings.CutPrefix(path, top+"/"); isBelow && err == nil {
			versions[path] = versionOf(top, path)
		}
		return nil
	})
	return versions
}

// versionOf identifies what is at a path by its content. It is "" if nothing is there.
func versionOf(top, path string) string {
	const unreadable = "unreadable"
	path = filepath.Join(top, path)
	info, err := os.Lstat(path)
	switch {
	case err != nil:
		return ""
	case info.IsDir():
		return folderVersion
	case !info.Mode().IsRegular():
		target, _ := os.Readlink(path)
		return cmp.Or(target, unreadable)
	}

	file, err := os.Open(path)
	if err != nil {
		return unreadable
	}
	defer file.Close()
	digest := sha256.New()
	if _, err := io.Copy(digest, file); err != nil {
		return unreadable
	}
	return fmt.Sprintf("%x %v", digest.Sum(nil), info.Mode())
}
