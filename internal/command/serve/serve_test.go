package serve

import (
	"net"
	"testing"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
)

// Nothing here listens: the rule is asked by itself.
func TestOnlyLoopbackMayBePlain(t *testing.T) {
	for _, c := range []struct {
		ip      string
		options Options
		refused bool
	}{
		{"127.0.0.1", Options{}, false},
		{"::1", Options{}, false},
		{"0.0.0.0", Options{}, true},
		{"192.0.2.1", Options{AllowRemote: true}, true},
		{"192.0.2.1", Options{CertFile: "cert", KeyFile: "key"}, true},
	} {
		_, err := c.options.tlsConfig(&net.TCPAddr{IP: net.ParseIP(c.ip)})
		if refused := err != nil && fault.From(err, fault.Usage).Reason == fault.Policy; refused != c.refused {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
