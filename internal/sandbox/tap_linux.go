package sandbox

import (
	"golang.org/x/sys/unix"
)

// openTaps returns a tap for each version of IP that the kernel can give one for. They only serve a hint.
func openTaps() (taps []int) {
	for family, header := range map[int]uint32{unix.AF_INET: ipv4Header, unix.AF_INET6: 0} {
		fd, err := unix.Socket(family, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.IPPROTO_TCP)
		if err != nil {
			continue
		}

		filter := refusalsOnly(header)
		program := &unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
		if unix.SetsockoptSockFprog(fd, unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, program) != nil {
			_ = unix.Close(fd)
			continue
		}
		taps = append(taps, fd)
	}
	return taps
}

// refusalsOnly passes the TCP segments that have RST and ACK set, and the sequence number 0. That is how a closed
// port answers (RFC 9293, 3.10.7.1). start is the offset of the TCP header.
func refusalsOnly(start uint32) []unix.SockFilter {
	const (
		sequenceAt  = 4
		flagsAt     = 13
		resetAndAck = 0x14
	)
	return []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_B | unix.BPF_ABS, K: start + flagsAt},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: resetAndAck, Jf: 3},
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: start + sequenceAt},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: 0, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: start + tcpHeader},
		{Code: unix.BPF_RET | unix.BPF_K, K: 0},
	}
}
