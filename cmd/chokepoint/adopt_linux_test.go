package main

import "golang.org/x/sys/unix"

// adoptOrphans keeps detached processes below the test process, and so below
// the boundary of the seam guard's walk.
func adoptOrphans() {
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		panic(err)
	}
}
