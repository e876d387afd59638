package proxy

import (
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// Host is a name or an address, with a port. The name may begin with "*.", for all below it.
type Host struct {
	Name string
	Port int
}

// ParseHost reads HOST[:PORT]. The port is by default HTTPS's.
func ParseHost(s string) (Host, error) {
	name, port, err := net.SplitHostPort(s)
	if err != nil {
		name = strings.TrimSuffix(strings.TrimPrefix(s, "["), "]")
		port = "443"
	}

	number, err := strconv.ParseUint(port, 10, 16)
	h := Host{Name: strings.TrimSuffix(strings.ToLower(name), "."), Port: int(number)}
	if err != nil || number == 0 || !isHostName(h.Name) {
		err := fmt.Errorf("%q is no host", text.Line(s, maxName))
		return h, fault.Try(err, "write it as example.com, *.example.com or example.com:8443")
	}
	return h, nil
}

// maxName is DNS's limit.
const maxName = 253

func isHostName(name string) bool {
	if address, err := netip.ParseAddr(name); err == nil {
		return address.Zone() == ""
	}

	for label := range strings.SplitSeq(strings.TrimPrefix(name, "*."), ".") {
		if label == "" || strings.Trim(label, "abcdefghijklmnopqrstuvwxyz0123456789-_") != "" {
			return false
		}
	}
	return len(name) <= maxName
}

// String is as ParseHost takes it. It always names a port of this machine's own.
func (h Host) String() string {
	if h.IsLoopback() {
		return h.address()
	}
	return strings.TrimSuffix(h.address(), ":443")
}

func (h Host) address() string { return net.JoinHostPort(h.Name, strconv.Itoa(h.Port)) }

// Covers reports whether all that other stands for is allowed by h.
func (h Host) Covers(other Host) bool {
	domain, isWild := strings.CutPrefix(h.Name, "*")
	isBelow := isWild && strings.HasSuffix(other.Name, domain)
	return h.Port == other.Port && (h.Name == other.Name || isBelow)
}

// IsLoopback reports whether it is a port of this machine's own.
func (h Host) IsLoopback() bool {
	address, err := netip.ParseAddr(h.Name)
	if err != nil {
		return h.Name == "localhost"
	}
	return address.IsLoopback()
}
