package doctor

import "syscall"

func isNFS(volume *syscall.Statfs_t) bool {
	return [4]int8(volume.Fstypename[:4]) == [4]int8{'n', 'f', 's', 0}
}
