package sandbox

import (
	"encoding/binary"
	"slices"
	"syscall"
)

// A tap is a raw socket in the sandbox's network. It gets the reply to each connection that a closed port refuses.

// Sizes of the headers in such a reply. A raw socket for IPv6 gets no IP header.
const (
	ipv4Header = 20
	tcpHeader  = 20
)

// RefusedPorts returns the ports of the sandbox's own loopback that a process has tried in vain since the last call.
func (b *Box) RefusedPorts() (ports []int) {
	packet := make([]byte, ipv4Header+tcpHeader)
	for _, tap := range b.taps {
		for {
			n, _, err := syscall.Recvfrom(int(tap.Fd()), packet, syscall.MSG_DONTWAIT)
			if err != nil || n < tcpHeader {
				break
			}
			ports = append(ports, int(binary.BigEndian.Uint16(packet[n-tcpHeader:])))
		}
	}
	slices.Sort(ports)
	return slices.Compact(ports)
}
