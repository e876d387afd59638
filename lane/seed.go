package lane

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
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

// Seed brings the lane's profile in line with the user's instructions, skills and settings, if those
// have changed. It removes only its own copies, and warns of the files that are in their way.
// It is safe under concurrent launches, and does nothing for the native lane.
func (l *Lane) Seed(ctx context.Context) (warnings []string, err error) {
	if err := l.CheckProfile(); err != nil || l.Name == Native {
		return nil, err
	}
	warnings, err = seed(ctx, claude.ConfigDir(l.caller), l.Profile())
	return warnings, l.cannotSeed(err)
}

// WithoutCopies leaves out the paths in the lane's profile that Seed has put there.
func (l *Lane) WithoutCopies(paths []string) []string {
	copies := readManifest(l.Profile()).Copies
	return slices.DeleteFunc(paths, func(path string) bool {
		return copies[strings.TrimPrefix(path, l.Profile()+"/")] != nil
	})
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

func seed(ctx context.Context, source, profile string) (warnings []string, err error) {
	want, err := fingerprint(source)
	if err != nil || readManifest(profile).Source == want {
		return nil, err
	}

	tooLong := errors.New("another launch has been preparing it for too long")
	ctx, cancel := context.WithTimeoutCause(ctx, seedWait, tooLong)
	defer cancel()
	release, err := state.Lock(ctx, filepath.Join(profile, ".seed.lock"))
	if err != nil {
		return nil, err
	}
	defer release()

	// Whoever held the lock may have done the work.
	if readManifest(profile).Source == want {
		return nil, nil
	}

	staging := filepath.Join(profile, ".seeding")
	if err := os.RemoveAll(staging); err != nil {
		return nil, err
	}
	defer os.RemoveAll(staging)
	for _, item := range seeded {
		if err := stage(filepath.Join(source, item), filepath.Join(staging, item)); err != nil {
			return nil, err
		}
	}
	return mirror(staging, profile, want)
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

	if err := os.MkdirAll(filepath.Dir(dest), state.DirMode); err != nil {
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
