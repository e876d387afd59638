package evidence

import "time"

// fileClock is the clock that stamps files.
func fileClock() time.Time { return time.Now() }
