package lane

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// Validate checks the tables by themselves, whatever the environment.
func (cs Configs) Validate() error {
	for _, name := range slices.Sorted(maps.Keys(cs)) {
		if !envvar.ValidName(strings.ReplaceAll(name, "-", "_")) {
			return fmt.Errorf("lanes.%s: a lane's name is letters, digits, _ and -", name)
		}
		if err := cs.effective(name, nil).validate(name); err != nil {
			return fmt.Errorf("lanes.%s: %w", name, err)
		}
	}
	return nil
}

// validate checks the effective Config of the named lane.
func (c Config) validate(lane string) error {
	if err := c.validateBank(lane); err != nil {
		return err
	}
	for _, name := range slices.Concat(c.PassEnv, slices.Sorted(maps.Keys(c.Env))) {
		if err := c.validateVariable(lane, name); err != nil {
			return err
		}
	}
	if err := cmp.Or(c.validateKeyHeader(), c.validateForBuiltin()); err != nil {
		return err
	}

	if lane == Native {
		return c.validateNative()
	}
	return c.validateOther()
}

func (c Config) validateBank(lane string) error {
	banks := []Bank{BankSubscription, BankOpenRouter, BankCommand, BankUSD, BankNone}
	if !slices.Contains(banks, c.Bank) {
		return fault.Try(fmt.Errorf("bank %q is unknown", c.Bank), "valid: %v", banks)
	}

	// On claudex, the command may come from a variable, or there may be none.
	if c.Bank == BankCommand && c.BankCommand == "" && lane != Claudex {
		return errors.New(`bank = "command" needs bank_command`)
	}
	return nil
}

// validateVariable checks a name from env or pass_env.
func (c Config) validateVariable(lane, name string) error {
	if !envvar.ValidName(name) {
		return fmt.Errorf("%q cannot be the name of a variable", name)
	}

	value, isSet := c.Env[name]
	blanksAPIKey := name == claude.APIKey && isSet && value == ""
	switch {
	case blanksAPIKey:
		return nil
	case isReserved(name):
		return fault.Try(fmt.Errorf("env and pass_env cannot hold %s", name), "use base_url and key_env")
	case lane == Native && claude.Routes(name):
		return fault.Try(fmt.Errorf("%s would take the native lane elsewhere", name), "add another lane for it")
	}
	return nil
}

// isReserved reports whether a variable would get round base_url and key_env,
// reach the subscription's login, or skip permission checks.
func isReserved(name string) bool {
	switch name {
	case claude.BaseURL, claude.APIKey, claude.AuthToken, claude.ManagedByHost:
		return true
	}
	return strings.HasPrefix(name, "CLAUDE_CODE_OAUTH") || claude.MovesLogin(name) || claude.IsBypass(name)
}

func (c Config) validateKeyHeader() error {
	if c.KeyHeader == "" {
		return nil
	}

	known := c.KeyHeader == HeaderBearer || c.KeyHeader == HeaderAPIKey
	if !known || c.BaseURL == "" {
		return fmt.Errorf("key_header goes with a base_url, and is %q or %q", HeaderBearer, HeaderAPIKey)
	}
	return nil
}

func (c Config) validateForBuiltin() error {
	wires := []WireAPI{WireMessages, WireChat, WireResponses}
	if c.WireAPI != "" && !slices.Contains(wires, c.WireAPI) {
		return fault.Try(fmt.Errorf("wire_api %q is unknown", c.WireAPI), "valid: %v", wires)
	}
	if p := c.USDPerMTok; p != nil && (p.Input == nil || p.Output == nil) {
		return errors.New("usd_per_mtok needs both input and output")
	}
	return nil
}

func (c Config) validateNative() error {
	if c.BaseURL != "" || c.KeyEnv != "" || c.Provider != Anthropic || c.Bank == BankOpenRouter {
		err := errors.New("the native lane is the subscription at Anthropic")
		return fault.Try(err, "add another lane for a base_url, key_env or provider")
	}
	if c.Auth != AuthLogin && c.Auth != AuthToken {
		err := fmt.Errorf("auth %q is unknown", c.Auth)
		return fault.Try(err, "%s", text.Nearest(c.Auth, []string{AuthLogin, AuthToken}))
	}
	return nil
}

// validateOther checks any lane but the native one.
func (c Config) validateOther() error {
	switch {
	case c.Auth != "" || c.Account != "" || c.Bank == BankSubscription:
		return errors.New(`auth, account and bank = "subscription" belong to lanes.native`)
	case c.Provider == "" || c.Provider != strings.ToLower(c.Provider) || c.Provider == "*":
		return errors.New("provider is required: the lower-case name that egress.toml knows this lane by")
	case c.KeyEnv == "" && !c.Keyless && c.needsKey():
		return errors.New("key_env is required: the name of the variable that holds this lane's key")
	case c.KeyEnv != "" && !envvar.ValidName(c.KeyEnv):
		return errors.New("key_env must be the name of a variable, not the key")
	case c.KeyEnv == envvar.OAuthToken.Name():
		err := errors.New("the subscription's token goes to no other lane")
		return fault.Try(err, `use lanes.native with auth = "oauth-token"`)
	}
	return c.checkURL("base_url", c.BaseURL)
}

// needsKey is false only for a lane that signs in through its variables, as a cloud's does.
func (c Config) needsKey() bool {
	hasVariables := len(c.Env) > 0 || len(c.PassEnv) > 0
	return c.BaseURL != "" || c.Bank == BankOpenRouter || !hasVariables
}

// checkURL refuses an endpoint that would expose the key. Its error names the
// setting and never quotes the URL, which may hold a password.
func (c Config) checkURL(setting, raw string) error {
	if raw == "" {
		return nil
	}

	u, err := url.Parse(raw)
	switch {
	case err != nil || !isWebURL(u):
		return fmt.Errorf("%s is not an http or https URL", setting)
	case u.User != nil:
		return fault.Try(fmt.Errorf("%s has a user or password in it", setting), "the key goes in key_env")
	case u.Scheme == "http" && !c.Keyless && !isLoopback(u.Hostname()):
		err := fmt.Errorf("%s is plain http to %s", setting, u.Hostname())
		return fault.Try(err, "that is for loopback only, so use https")
	}
	return nil
}

func isWebURL(u *url.URL) bool {
	if u.Hostname() == "" {
		return false
	}
	return u.Scheme == "http" || u.Scheme == "https"
}

func isLoopback(host string) bool {
	if host == "localhost" {
		return true
	}
	addr, err := netip.ParseAddr(host)
	return err == nil && addr.IsLoopback()
}
