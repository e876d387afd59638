package lane

import (
	"fmt"
	"net/url"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
)

// Usable returns why a run cannot start on the lane, or nil.
// Unwrapping the error gives the cause without the lane's name.
func (l *Lane) Usable() error {
	if err := l.check(); err != nil {
		return fault.New(fault.Lane, "lane %s: %w", l.Name, err).On("lane")
	}
	return nil
}

// LacksKey reports whether the lane's config is valid, but its key's variable is not set.
func (l *Lane) LacksKey() bool { return l.KeyEnv != "" && l.Key() == "" && l.validate(l.Name) == nil }

func (l *Lane) check() error {
	if err := l.validate(l.Name); err != nil {
		return err
	}
	if err := l.checkKey(); err != nil {
		return err
	}
	if err := l.checkCodexProxy(); err != nil {
		return err
	}
	return l.checkEndpoints()
}

func (l *Lane) checkKey() error {
	key := l.Key()
	insideRun := l.caller.Get(envvar.RunChain) != ""
	outOfPlace := func(r rune) bool { return r <= ' ' || r > '~' }

	switch {
	case key == "" && l.KeyEnv == claude.APIKey && insideRun:
		err := fmt.Errorf("%s is not set, and no run passes it on to one that it dispatches", l.KeyEnv)
		return fault.Try(err, "use --lane native")
	case key == "" && l.KeyEnv != "":
		err := fmt.Errorf("%s is not set, or is empty", l.KeyEnv)
		return fault.Try(err, "export this lane's key in it")
	case strings.ContainsFunc(key, outOfPlace):
		err := fmt.Errorf("%s holds a space or a character that no key has", l.KeyEnv)
		return fault.Try(err, "set it to the key alone")
	}
	return nil
}

// checkCodexProxy refuses a remote CODEX_PROXY_BASE_URL unless a second variable confirms it, so that one variable
// alone cannot send the claudex lane to another machine.
func (l *Lane) checkCodexProxy() error {
	if l.Name != Claudex || l.caller.Get(envvar.CodexRemoteOK) == "1" {
		return nil
	}

	u, err := url.Parse(l.caller.Get(envvar.CodexBaseURL))
	isRemote := err == nil && u.Host != "" && !isLoopback(u.Hostname())
	if isRemote {
		err := fmt.Errorf("%s is not on this machine", envvar.CodexBaseURL.Name())
		return fault.Try(err, "set %s=1 if that is meant", envvar.CodexRemoteOK.Name())
	}
	return nil
}

// checkEndpoints reports each bad URL that the lane would use, a line each.
func (l *Lane) checkEndpoints() error {
	var problems error
	if l.Bank == BankOpenRouter {
		problems = l.checkURL(envvar.OpenRouterAPIBase.Name(), l.CreditURL())
	}
	own := l.ownEnv()
	for _, name := range own.Names() {
		if claude.Routes(name) && strings.HasSuffix(name, "_BASE_URL") {
			problems = addLine(problems, l.checkURL(name, own[name]))
		}
	}
	return problems
}

// addLine joins two errors into the same text as errors.Join, but wraps only the last. errors.Join would hide that
// error's fix from fault.Parts.
func addLine(earlier, last error) error {
	if earlier == nil {
		return last
	}
	if last == nil {
		return earlier
	}
	return fmt.Errorf("%s\n%w", earlier.Error(), last)
}
