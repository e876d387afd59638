package proc

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// ListeningPorts returns the TCP ports on which a server of this machine listens. It is empty without a /proc.
func (fs FS) ListeningPorts() (ports []int) {
	const listening = "0A"
	for _, table := range []string{"tcp", "tcp6"} {
		data, _ := os.ReadFile(filepath.Join(string(fs), "net", table)) // IPv6 may be off
		for line := range strings.Lines(string(data)) {
			fields := strings.Fields(line) // a number, the two addresses, the state and more
			if len(fields) < 4 || fields[3] != listening {
				continue
			}

			_, hex, _ := strings.Cut(fields[1], ":")
			if port, err := strconv.ParseUint(hex, 16, 16); err == nil {
				ports = append(ports, int(port))
			}
		}
	}
	return ports
}
