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

	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli/settings"
	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
)

const (
	settingsFile    = "settings.json"
	fingerprintFile = ".seed-fingerprint"
	seedWait        = 2 * time.Minute
)

// seeded is all that is ever copied from the user's profile.
var seeded = []string{
	settingsFile, "CLAUDE.md", "RTK.md", "claude-hud.json", "commands", "skills", "hooks", "agents", "plugins/marketplaces",
	"plugins/installed_plugins.json", "plugins/known_marketplaces.json", "plugins/claude-hud/config.json",
}

// Seed brings the lane's profile in line with the user's instructions, skills
// and settings, if those have changed. It is safe under concurrent launches,
// and does nothing for the native lane.
func (l *Lane) Seed(ctx context.Context) error {
	if l.Name == Native {
		return nil
	}
	if err := seed(ctx, claude.ConfigDir(l.caller), l.Profile()); err != nil {
		return fault.From(fmt.Errorf("lane %s: cannot prepare its profile %s: %w", l.Name, l.Profile(), err), fault.Lane)
	}
	return nil
}

func seed(ctx context.Context, source, profile string) error {
	from, _ := os.Stat(source)
	if to, err := os.Stat(profile); err == nil && os.SameFile(from, to) {
		return errors.New("it is the same folder as " + source + "; remove the link")
	}
	if _, err := os.Lstat(filepath.Join(profile, ".credentials.json")); err == nil && claude.ReadGlobal(filepath.Join(profile, ".claude.json"), "").Account != "" {
		return errors.New("a subscription is logged in there; run /logout in that profile, or delete it")
	}
	want, err := fingerprint(source)
	mark := filepath.Join(profile, fingerprintFile)
	current := func() bool {
		have, err := os.ReadFile(mark)
		return err == nil && string(have) == want
	}
	if err != nil || current() {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, seedWait, errors.New("another launch has been preparing it for too long"))
	defer cancel()
	release, err := state.Lock(ctx, filepath.Join(profile, ".seed.lock"))
	if err != nil {
		return err
	}
	defer release()
	if current() {
		return nil
	}
	if err := os.RemoveAll(mark); err != nil {
		return err
	}
	if err := mirror(source, profile); err != nil {
		return err
	}
	return state.Replace(mark, []byte(want), state.Buffered)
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
			if err == nil {
				_, err = fmt.Fprintln(digest, item, path, info.Size(), info.Mode(), info.ModTime().UnixNano())
			}
			return err
		})
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", err
		}
	}
	return fmt.Sprintf("%x", digest.Sum(nil)), nil
}

// mirror copies each item aside and renames it into place, so that a running
// session never sees half of one and no link in the profile is written through.
func mirror(source, profile string) error {
	staging := filepath.Join(profile, ".seeding")
	if err := errors.Join(os.RemoveAll(staging), os.Mkdir(staging, state.DirMode)); err != nil {
		return err
	}
	defer os.RemoveAll(staging)
	for i, item := range seeded {
		fresh, old := filepath.Join(staging, fmt.Sprint("new", i)), filepath.Join(staging, fmt.Sprint("old", i))
		dest := filepath.Join(profile, item)
		if err := stage(filepath.Join(source, item), fresh); err != nil {
			return err
		}
		if err := os.MkdirAll(filepath.Dir(dest), state.DirMode); err != nil {
			return err
		}
		for _, move := range [][2]string{{dest, old}, {fresh, dest}} {
			if err := os.Rename(move[0], move[1]); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
	}
	return nil
}

func stage(item, dest string) error {
	root, err := filepath.EvalSymlinks(item)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if filepath.Base(item) == settingsFile {
		own := settings.Read(root)
		own.ForLane()
		return os.WriteFile(dest, own.JSON(), state.FileMode)
	}
	return copy.Copy(root, dest, copy.Options{
		PermissionControl: state.PrivateCopy,
		Skip: func(info fs.FileInfo, from, to string) (bool, error) {
			if info.Mode().Type() != fs.ModeSymlink {
				return !info.Mode().IsRegular() && !info.IsDir(), nil
			}
			// A relative link would lead somewhere else from its new place.
			target, err := filepath.EvalSymlinks(from)
			if err != nil || filepath.Base(target) == ".credentials.json" {
				return true, nil
			}
			return true, os.Symlink(target, to)
		},
	})
}
