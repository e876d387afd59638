package workspace

import (
	"cmp"
	"context"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/checkout"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
)

// Kinds of git's settings, as patterns for their keys.
const (
	// contentKeys decide what git makes of a file.
	contentKeys = `core\.(autocrlf|eol)|filter\..*|lfs\.extension\..*`
	// diskKeys describe the file system of one checkout.
	diskKeys     = `core\.(filemode|symlinks|ignorecase|precomposeunicode)`
	identityKeys = `(user|author|committer)\.(name|email)`
	signingKeys  = `commit\.gpgsign|user\.signingkey|gpg\..*`
	sparseKeys   = `core\.sparsecheckout(cone)?`
	// accessKeys reach a remote, for what a partial clone or LFS has yet to download. They may hold tokens.
	accessKeys = `(remote|url|http|credential|lfs|ssh|protocol)\..*|core\.(sshcommand|askpass|gitproxy)`
	// layoutKeys describe one repository's own files, or lead to them.
	layoutKeys = `core\.(repositoryformatversion|bare|worktree|sharedrepository|splitindex|untrackedcache)|` +
		`(extensions|include|includeif|index|maintenance)\..*|lfs\.storage|` + diskKeys
	pushKeys = `remote\..*\.pushurl|url\..*\.pushinsteadof`
	// gitsKeys are git's own keys that could alter what our calls do or print. Any other may be a filter's.
	gitsKeys = `(alias|attr|branch|bundle|checkout|color|commit|core|diff|feature|fetch|filter|fsck|gc|grep|hook|i18n|init|` +
		`log|mailmap|notes|pack|pager|reftable|safe|sparse|splitindex|status|submodule|trace2|trailer|transfer|user)\..*`
)

// setting is one entry of git's config.
type setting struct {
	key   string
	value string
	// scope is git's word for the kind of file that the setting is in, such as local or global.
	scope string
}

// settings are in the order in which git reads them, so the last of a key counts.
type settings []setting

// readSettings returns all the git settings that apply in the checkout, with includes followed.
func (r Repo) readSettings(ctx context.Context) (settings, error) {
	records, err := r.git.list(ctx, "config", "-z", "--list", "--show-scope")
	if err != nil {
		return nil, err
	}

	var all settings
	for pair := range slices.Chunk(records, 2) {
		key, value, hasValue := strings.Cut(pair[len(pair)-1], "\n")
		if !hasValue {
			value = "true"
		}
		s := setting{key: key, value: value, scope: pair[0]}
		all = append(all, r.portable(s))
	}
	return all, nil
}

// portable makes a setting mean the same in another repository.
func (r Repo) portable(s setting) setting {
	_, isRemote := remoteOf(s)
	switch {
	case isRemote && !strings.Contains(s.value, ":") && !strings.HasPrefix(s.value, "~"):
		s.value = r.absolute(s.value)
	case s.key == "extensions.partialclone": // the older way to say this
		s.key = "remote." + s.value + ".promisor"
		s.value = "true"
	}
	return s
}

// remoteOf returns the name of the remote whose URL a setting gives.
func remoteOf(s setting) (name string, isURL bool) {
	rest, isRemote := strings.CutPrefix(s.key, "remote.")
	name, isURL = strings.CutSuffix(rest, ".url")
	return name, isRemote && isURL
}

func (r Repo) absolute(path string) string { return files.From(r.Top, path) }

func keyPattern(kinds []string) *regexp.Regexp {
	return regexp.MustCompile(`^(` + strings.Join(kinds, "|") + `)$`)
}

// of keeps the settings of some kinds.
func (all settings) of(kinds ...string) settings {
	pattern := keyPattern(kinds)
	return only(all, func(s setting) bool { return pattern.MatchString(s.key) })
}

func (all settings) without(kinds ...string) settings {
	pattern := keyPattern(kinds)
	return only(all, func(s setting) bool { return !pattern.MatchString(s.key) })
}

// get returns the value that counts, or "".
func (all settings) get(key string) string {
	for _, s := range slices.Backward(all) {
		if s.key == key {
			return s.value
		}
	}
	return ""
}

// once keeps only the last value of each single-valued key, since git config refuses to set a key that has several.
func (all settings) once() (kept settings) {
	isSingle := keyPattern([]string{contentKeys, identityKeys, signingKeys, `(core|gc|maintenance|tag)\..*`})
	isSeen := map[string]bool{}
	for _, s := range slices.Backward(all) {
		if !isSeen[s.key] || !isSingle.MatchString(s.key) {
			kept = append(kept, s)
		}
		isSeen[s.key] = true
	}
	slices.Reverse(kept)
	return kept
}

// in keeps the settings of some scopes.
func (all settings) in(scopes ...string) settings {
	return only(all, func(s setting) bool { return slices.Contains(scopes, s.scope) })
}

// forFilters are the settings that a filter may read for itself, as transcrypt does its password.
func (all settings) forFilters() settings {
	if len(all.of(`filter\..*`).without(`filter\.lfs\..*`)) == 0 {
		return nil
	}
	return all.without(gitsKeys, contentKeys, identityKeys, signingKeys, accessKeys, layoutKeys)
}

// identity returns the user's name and email, with chokepoint's as the fallback.
func (all settings) identity(env envvar.Env) settings {
	fallback := settings{
		{key: "user.name", value: "chokepoint"},
		{key: "user.email", value: cmp.Or(env["EMAIL"], "chokepoint@localhost")},
	}
	return append(fallback, all.of(identityKeys)...)
}

// userFile reads the file that a key names. If the key is unset it reads name in git's config folder, as git does.
func (r Repo) userFile(all settings, key, name string) string {
	env := r.git.env
	fallback := filepath.Join(cmp.Or(env.Get(envvar.ConfigHome), env.Expand("~/.config")), "git", name)
	return readGitFile(r.absolute(env.Expand(cmp.Or(all.get(key), fallback))))
}

// lfsStorage is the folder in which the repository keeps what LFS stores.
func (r Repo) lfsStorage(all settings) string {
	return files.From(r.Common, cmp.Or(all.get("lfs.storage"), "lfs"))
}

// String is the text of a config file.
func (all settings) String() string {
	var config strings.Builder
	for _, s := range all {
		config.WriteString(checkout.ConfigEntry(s.key, s.value))
	}
	return config.String()
}
