package config

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
)

const (
	day = 24 * time.Hour
	// maxDuration keeps sums of durations far from overflow.
	maxDuration = 3650 * day
)

// Duration is a positive length of time, written with its unit.
type Duration time.Duration

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) error {
	v, err := ParseDuration(string(text))
	*d = Duration(v)
	if err != nil {
		return err
	}
	if v == 0 {
		return fmt.Errorf("%q must be longer than zero", text)
	}
	return nil
}

// ParseDuration reads Go's durations and days ("7d"). Only 0 needs no unit.
func ParseDuration(s string) (time.Duration, error) {
	s = strings.TrimSpace(s)
	d, err := parseWithDays(s)
	if err != nil || d < 0 || d > maxDuration {
		notDuration := fmt.Errorf("%q is not a duration", s)
		return 0, fault.Try(notDuration, "give a number and its unit, such as 90s, 15m, 2h or 7d")
	}
	return d, nil
}

func parseWithDays(s string) (time.Duration, error) {
	digits, inDays := strings.CutSuffix(s, "d")
	if !inDays {
		return time.ParseDuration(s)
	}
	days, err := strconv.ParseUint(digits, 10, 16) // 16 bits of days cannot overflow a Duration
	return time.Duration(days) * day, err
}
