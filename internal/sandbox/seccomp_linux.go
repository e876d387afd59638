package sandbox

import (
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Offsets in the kernel's struct seccomp_data. Both of our architectures are little-endian.
const (
	callOffset     = 0
	archOffset     = 4
	firstArgOffset = 16
)

// x32Bit marks the calls of amd64's other interface, which have other numbers.
const x32Bit = 0x40000000

// filterCalls closes what namespaces leave open: the user's kernel keyring, sockets such as
// vsock that reach past a network namespace, and io_uring, which could open those unseen.
func filterCalls() error {
	arch := uint32(unix.AUDIT_ARCH_X86_64)
	if runtime.GOARCH == "arm64" {
		arch = unix.AUDIT_ARCH_AARCH64
	}
	allow := give(unix.SECCOMP_RET_ALLOW)
	unknown := give(unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS))

	filter := []unix.SockFilter{
		load(archOffset), skipIf(unix.BPF_JEQ, arch), unknown,
		load(callOffset), skipUnless(unix.BPF_JGE, x32Bit), unknown,
	}
	for _, call := range []uint32{unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY, unix.SYS_IO_URING_SETUP} {
		filter = append(filter, skipUnless(unix.BPF_JEQ, call), unknown)
	}

	filter = append(filter, skipIf(unix.BPF_JEQ, unix.SYS_SOCKET), allow, load(firstArgOffset))
	for _, family := range []uint32{unix.AF_UNIX, unix.AF_INET, unix.AF_INET6, unix.AF_NETLINK} {
		filter = append(filter, skipUnless(unix.BPF_JEQ, family), allow)
	}
	filter = append(filter, give(unix.SECCOMP_RET_ERRNO|uint32(unix.EAFNOSUPPORT)))

	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	_, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return errno
	}
	return nil
}

func load(offset uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
}

func give(verdict uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: verdict}
}

// skipIf and skipUnless pass over the next instruction, by a comparison of what was loaded with k.
func skipIf(comparison uint16, k uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_JMP | comparison | unix.BPF_K, K: k, Jt: 1}
}

func skipUnless(comparison uint16, k uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_JMP | comparison | unix.BPF_K, K: k, Jf: 1}
}
