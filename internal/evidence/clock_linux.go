package evidence

import (
	"time"

	"golang.org/x/sys/unix"
)

// fileClock is the clock that stamps files, which moves once a kernel tick.
func fileClock() time.Time {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_REALTIME_COARSE, &now) // cannot fail for a valid clock
	return time.Unix(now.Unix())
}
