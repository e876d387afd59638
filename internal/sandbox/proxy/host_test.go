package proxy

import (
	"strings"
	"testing"
)

func TestParseHost(t *testing.T) {
	for given, want := range map[string]string{
		"Example.COM.":        "example.com",
		"example.com:443":     "example.com",
		"*.example.com:8443":  "*.example.com:8443",
		"[::1]:80":            "[::1]:80",
		"https://example.com": "",
		"example.com/path":    "",
		"example.com:0":       "",
		"example.com:65536":   "",
		"*":                   "",
		"a.*.example.com":     "",
		"user@example.com":    "",
		"[fe80::1%eth0]:443":  "",
		"":                    "",
	} {
		host, err := ParseHost(given)
		isOther := err == nil && host.String() != want
		if (err != nil) != (want == "") || isOther {
			t.Errorf("ParseHost(%q) = %v, %v; want %q", given, host, err, want)
		}
	}
}

func TestCovers(t *testing.T) {
	for _, c := range []struct {
		allowed, asked string
		want           bool
	}{
		{"example.com", "example.com", true},
		{"example.com", "example.com:80", false},
		{"example.com", "www.example.com", false},
		{"*.example.com", "a.b.example.com", true},
		{"*.example.com", "*.b.example.com", true},
		{"*.example.com", "example.com", false},
		{"*.example.com", "badexample.com", false},
		{"a.example.com", "*.example.com", false},
	} {
		allowed, _ := ParseHost(c.allowed)
		asked, _ := ParseHost(c.asked)
		if got := allowed.Covers(asked); got != c.want {
			t.Errorf("%s covers %s: got %v", c.allowed, c.asked, got)
		}
	}
}

// Nothing is dialled here: the function only looks at an address.
func TestANameMayNotLeadToThisMachine(t *testing.T) {
	for address, allowed := range map[string]bool{
		"192.0.2.1:443":          true,
		"127.0.0.2:443":          false,
		"[::ffff:127.0.0.1]:443": false,
		"0.0.0.0:443":            false,
		"169.254.0.1:80":         false,
	} {
		if err := checkResolved(address); (err == nil) != allowed {
			t.Errorf("%s: got %v", address, err)
		}
	}
}

// A host reads back as it is shown, and a rule covers nothing but its own name and, with *., the names below that.
func FuzzHost(f *testing.F) {
	f.Add("*.example.com", "API.example.com.:443")
	f.Add("*.example.com", "badexample.com")
	f.Add("[::1]:8443", "localhost")
	f.Fuzz(func(t *testing.T, listed, asked string) {
		rule, ruleErr := ParseHost(listed)
		host, hostErr := ParseHost(asked)
		if ruleErr != nil || hostErr != nil {
			return
		}

		if again, err := ParseHost(rule.String()); err != nil || again != rule {
			t.Errorf("%+v reads back as %+v, %v", rule, again, err)
		}
		if strings.ContainsAny(host.Name, "/@% \x00\r\n") {
			t.Errorf("%q could lead to another host", host.Name)
		}

		domain, isWild := strings.CutPrefix(rule.Name, "*.")
		isBelow := isWild && strings.HasSuffix(host.Name, "."+domain)
		if want := rule.Port == host.Port && (rule.Name == host.Name || isBelow); rule.Covers(host) != want {
			t.Errorf("whether %v covers %v: want %v", rule, host, want)
		}
	})
}
