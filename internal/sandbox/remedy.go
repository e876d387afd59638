package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
)

// Supported refuses a system on which there is no point in trying.
func Supported() error {
	if runtime.GOOS == "linux" && slices.Contains([]string{"amd64", "arm64"}, runtime.GOARCH) {
		return nil
	}
	return fault.New(fault.Confine, "cannot confine the run: that needs Linux on amd64 or arm64, and this is %s on %s",
		runtime.GOOS, runtime.GOARCH).
		Try("run it in a Linux virtual machine")
}

// unavailable explains a set-up that failed. Only the whole of one tells: AppArmor allows a
// namespace and then denies its capabilities, and Docker fails at the mount of /proc.
func unavailable(cause error) error {
	refusal := fault.New(fault.Confine, "cannot confine the run: %v", cause)
	switch {
	case !errors.Is(cause, fs.ErrPermission) && !errors.Is(cause, syscall.ENOSPC) && !soundsRefused(cause):
		return refusal.Try("it needs Linux 5.12 or later")
	case setting("kernel/apparmor_restrict_unprivileged_userns") == "1":
		return refusal.Try("AppArmor restricts user namespaces here, so install chokepoint's .deb, which has a profile, " +
			"or run sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0")
	case files.IsRegular("/.dockerenv") || files.IsRegular("/run/.containerenv"):
		return refusal.Try("start the container with --security-opt seccomp=unconfined " +
			"--security-opt apparmor=unconfined --security-opt systempaths=unconfined")
	}
	return refusal.Try("allow user namespaces: see the sysctls user.max_user_namespaces and " +
		"kernel.unprivileged_userns_clone, and any seccomp filter or container around this process")
}

// soundsRefused is for an error of the init's, which comes as text.
func soundsRefused(cause error) bool {
	endsWith := func(errno syscall.Errno) bool { return strings.HasSuffix(cause.Error(), errno.Error()) }
	return endsWith(syscall.EPERM) || endsWith(syscall.EACCES)
}

func setting(name string) string {
	data, _ := os.ReadFile("/proc/sys/" + name) // most systems lack it
	return strings.TrimSpace(string(data))
}
