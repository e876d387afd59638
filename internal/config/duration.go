package config

import (
	"fmt"
	"strconv"
	"strings"
	"time"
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
	if err == nil && v == 0 {
		err = fmt.Errorf("%q must be longer than zero", text)
	}
	*d = Duration(v)
	return err
}

// ParseDuration reads Go's durations and days ("7d"). Only 0 needs no unit.
func ParseDuration(s string) (time.Duration, error) {
	s = strings.TrimSpace(s)
	d, err := time.ParseDuration(s)
	if days, ok := strings.CutSuffix(s, "d"); ok {
		var n uint64
		n, err = strconv.ParseUint(days, 10, 16)
		d = time.Duration(n) * day
	}
	if err != nil || d < 0 || d > maxDuration {
		return 0, fmt.Errorf("%q is not a duration; give a number and its unit, such as 90s, 15m, 2h or 7d", s)
	}
	return d, nil
}
