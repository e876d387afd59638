package doctor

import (
	"syscall"

	"golang.org/x/sys/unix"
)

func isNFS(volume *syscall.Statfs_t) bool { return volume.Type == unix.NFS_SUPER_MAGIC }
