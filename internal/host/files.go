package host

import (
	"os"

	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/sys/proc"
)

// Redirected returns the path of a stream, if that is a file and the system tells.
func Redirected(stream any) []string {
	if f, ok := stream.(*os.File); ok {
		return Regular(proc.PathOf(f.Fd()))
	}
	return nil
}

// Regular returns path if that is a regular file.
func Regular(path string) []string {
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
		return []string{path}
	}
	return nil
}

// Written lists the files and folders that any run makes us write.
func (h *Host) Written() []string {
	reading := h.Env.Expand(h.Env.Get(envvar.BankCache))
	return []string{
		h.Dirs.Root, h.Dirs.Registry, h.Dirs.Runtime, h.Dirs.BankLedger, reading, reading + ".lock",
		h.Env.Get(envvar.GitHubOutput), h.Env.Get(envvar.GitHubSummary), "/dev/stderr",
	}
}
