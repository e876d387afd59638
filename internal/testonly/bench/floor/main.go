// Floor is the least that a Go program could do in our place: it starts a worker, and waits for it.
package main

import (
	"os"
	"syscall"
)

func main() {
	pid, err := syscall.ForkExec(os.Args[1], os.Args[1:], &syscall.ProcAttr{Env: os.Environ(), Files: []uintptr{0, 1, 2}})
	if err != nil {
		os.Exit(1)
	}
	_, _ = syscall.Wait4(pid, nil, 0, nil)
}
