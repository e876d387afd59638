package shared

import (
	"cmp"
	"errors"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/config"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
)

const defaultLease = 30 * time.Second

// Config is the [shared] table.
type Config struct {
	URL       string          `toml:"url"`
	URLEnv    string          `toml:"url_env"`
	Namespace string          `toml:"namespace"`
	Lease     config.Duration `toml:"lease"`
}

// Validate checks the table.
func (c *Config) Validate() error {
	hasURL := c.URL != ""
	hasURLEnv := c.URLEnv != ""
	switch {
	case hasURL == hasURLEnv:
		return errors.New("shared: give one of url and url_env")
	case hasURLEnv && !envvar.ValidName(c.URLEnv):
		return errors.New("shared.url_env: must be the name of a variable, not the URL")
	case c.Lease != 0 && time.Duration(c.Lease) < time.Second:
		return errors.New("shared.lease: must be at least 1s")
	case strings.ContainsAny(c.Namespace, "{}"):
		return errors.New("shared.namespace: cannot hold braces")
	}
	return nil
}

// Open prepares a client; it connects when first used.
func (c *Config) Open(env envvar.Env) (*Client, error) {
	raw := strings.TrimSpace(cmp.Or(c.URL, env[c.URLEnv]))
	if raw == "" {
		return nil, fault.New(fault.Config, "shared.url_env names %s, which is not set", c.URLEnv).
			Try("export the server's URL in it")
	}
	u, ok := parseServerURL(raw)
	if !ok {
		const forms = "redis://[user:password@]host:port/db or rediss://, valkey:// or valkeys://"
		return nil, fault.New(fault.Config, "the [shared] URL is not of the form %s", forms).
			Try("percent-encode a password's punctuation")
	}

	password, _ := u.User.Password()
	client := &Client{
		Address:   u.Host,
		Namespace: cmp.Or(c.Namespace, "default"),
		Lease:     cmp.Or(time.Duration(c.Lease), defaultLease),
		Password:  cmp.Or(password, u.User.Username()), // as in redis://secret@host
	}
	client.pool = client.newPool(u)
	return client, nil
}

// parseServerURL returns the URL with the scheme that redigo knows. It returns
// no error, because the parser's own quote the URL, password and all.
func parseServerURL(raw string) (*url.URL, bool) {
	u, err := url.Parse(raw)
	if err != nil || u.Host == "" {
		return nil, false
	}
	if !slices.Contains([]string{"redis", "rediss", "valkey", "valkeys"}, u.Scheme) {
		return nil, false
	}
	// A bare /, ? or # in a password ends the host early, and part of the password would pass for it.
	if strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") {
		return nil, false
	}

	u.Scheme = strings.Replace(u.Scheme, "valkey", "redis", 1)
	return u, true
}
