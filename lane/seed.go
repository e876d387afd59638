package lane

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/otiai10/copy"

	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/claude/settings"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
)

const (
	settingsFile    = "settings.json"
	credentialsFile = ".credentials.json"
	fingerprintFile = ".seed-fingerprint"
	// seedWait is how long a launch waits for another launch that is seeding.
	seedWait = 2 * time.Minute
)

// seeded is all that is ever copied from the user's profile.
var seeded = []string{
	settingsFile,
	"CLAUDE.md",
	"RTK.md",
	"claude-hud.json",
	"commands",
	"skills",
	"hooks",
	"agents",
	"plugins/marketplaces",
	"plugins/installed_plugins.json",
	"plugins/known_marketplaces.json",
	"plugins/claude-hud/config.json",
}

// Seed brings the lane's profile in line with the user's instructions, skills
// and settings, if those have changed. It is safe under concurrent launches,
// and does nothing for the native lane.
func (l *Lane) Seed(ctx context.Context) error {
	if err := l.CheckProfile(); err != nil || l.Name == Native {
		return err
	}
	return l.cannotSeed(seed(ctx, claude.ConfigDir(l.caller), l.Profile()))
}

// CheckProfile returns why Seed would refuse the lane's profile, or nil. It changes nothing.
func (l *Lane) CheckProfile() error {
	if l.Name == Native {
		return nil
	}
	return l.cannotSeed(checkSeparate(claude.ConfigDir(l.caller), l.Profile()))
}

func (l *Lane) cannotSeed(err error) error {
	if err == nil {
		return nil
	}
	return fault.From(fmt.Errorf("lane %s: cannot prepare its profile %s: %w", l.Name, l.Profile(), err), fault.Lane)
}

func seed(ctx context.Context, source, profile string) error {
	want, err := fingerprint(source)
	if err != nil {
		return err
	}
	mark := filepath.Join(profile, fingerprintFile)
	if fileHolds(mark, want) {
		return nil
	}

	tooLong := errors.New("another launch has been preparing it for too long")
	ctx, cancel := context.WithTimeoutCause(ctx, seedWait, tooLong)
	defer cancel()
	release, err := state.Lock(ctx, filepath.Join(profile, ".seed.lock"))
	if err != nil {
		return err
	}
	defer release()

	// Whoever held the lock may have done the work.
	if fileHolds(mark, want) {
		return nil
	}

	// The mark is removed first and written last, so after a crash the next launch starts over.
	if err := os.RemoveAll(mark); err != nil {
		return err
	}
	if err := mirror(source, profile); err != nil {
		return err
	}
	return state.Replace(mark, []byte(want), state.Buffered)
}

// checkSeparate refuses a profile through which the lane could reach a subscription's login.
func checkSeparate(source, profile string) error {
	sourceInfo, _ := os.Stat(source) // SameFile is false for a missing folder
	profileInfo, err := os.Stat(profile)
	if err == nil && os.SameFile(sourceInfo, profileInfo) {
		return fault.Try(fmt.Errorf("it is the same folder as %s", source), "remove the link")
	}

	if isLoggedIn(profile) {
		return fault.Try(errors.New("a subscription is logged in there"), "run /logout in that profile, or delete it")
	}
	return nil
}

func isLoggedIn(profile string) bool {
	if _, err := os.Lstat(filepath.Join(profile, credentialsFile)); err != nil {
		return false
	}
	return claude.ReadGlobal(filepath.Join(profile, ".claude.json"), "").Account != ""
}

func fileHolds(path, want string) bool {
	data, err := os.ReadFile(path)
	return err == nil && string(data) == want
}

// fingerprint digests the names, sizes and times of what would be copied.
func fingerprint(source string) (string, error) {
	digest := sha256.New()
	for _, item := range seeded {
		root, err := filepath.EvalSymlinks(filepath.Join(source, item))
		if err != nil {
			continue
		}

		err = filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
			if err != nil {
				return err
			}
			_, err = fmt.Fprintln(digest, item, path, info.Size(), info.Mode(), info.ModTime().UnixNano())
			return err
		})
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", err
		}
	}
	return fmt.Sprintf("%x", digest.Sum(nil)), nil
}

// mirror copies each item aside and renames it into place, so that a running session never sees half an item, and no
// link in the profile is written through.
func mirror(source, profile string) error {
	staging := filepath.Join(profile, ".seeding")
	removeErr := os.RemoveAll(staging)
	mkdirErr := os.Mkdir(staging, state.DirMode)
	if err := errors.Join(removeErr, mkdirErr); err != nil {
		return err
	}
	defer os.RemoveAll(staging)

	for i, item := range seeded {
		fresh := filepath.Join(staging, fmt.Sprint("new", i))
		if err := stage(filepath.Join(source, item), fresh); err != nil {
			return err
		}

		dest := filepath.Join(profile, item)
		if err := os.MkdirAll(filepath.Dir(dest), state.DirMode); err != nil {
			return err
		}
		if err := moveIfPresent(dest, filepath.Join(staging, fmt.Sprint("old", i))); err != nil {
			return err
		}
		if err := moveIfPresent(fresh, dest); err != nil {
			return err
		}
	}
	return nil
}

func moveIfPresent(from, to string) error {
	err := os.Rename(from, to)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// stage copies one of the user's items to dest, if it exists. The settings lose
// what must not go to another provider.
func stage(item, dest string) error {
	root, err := filepath.EvalSymlinks(item)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}

	if filepath.Base(item) == settingsFile {
		own := settings.Read(root)
		own.ForLane()
		return os.WriteFile(dest, own.JSON(), state.FileMode)
	}
	return copy.Copy(root, dest, copy.Options{
		PermissionControl: state.PrivateCopy,
		Skip:              skipOrRelink,
	})
}

// skipOrRelink lets only files and folders be copied. It makes a link anew with
// an absolute target, since a relative one would lead elsewhere from its new
// place. A link that is broken, or leads to the login, is left out.
func skipOrRelink(info fs.FileInfo, from, to string) (skip bool, err error) {
	if info.Mode().Type() != fs.ModeSymlink {
		return !info.Mode().IsRegular() && !info.IsDir(), nil
	}

	target, err := filepath.EvalSymlinks(from)
	if err != nil || filepath.Base(target) == credentialsFile {
		return true, nil
	}
	return true, os.Symlink(target, to)
}
