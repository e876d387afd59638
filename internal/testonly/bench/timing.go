package main

import (
	"slices"
	"time"
)

// A timer does something once, and returns how long it took.
type timer func() time.Duration

func (b *bench) timer(line string) timer {
	return func() time.Duration { return b.run(line) }
}

func timed(f func()) timer {
	return func() time.Duration {
		start := time.Now()
		f()
		return time.Since(start)
	}
}

// medians returns each contender's median in milliseconds. It runs them in
// turn, so that a drift of the machine hits all alike.
func medians(rounds int, contenders ...timer) []float64 {
	samples := make([][]time.Duration, len(contenders))
	for range rounds {
		for i, contender := range contenders {
			samples[i] = append(samples[i], contender())
		}
	}

	var ms []float64
	for _, times := range samples {
		ms = append(ms, percentile(times, 50))
	}
	return ms
}

// median is medians for one contender.
func median(rounds int, contender timer) float64 {
	return medians(rounds, contender)[0]
}

// percentile returns the pth percentile of times, in milliseconds.
func percentile(times []time.Duration, p int) float64 {
	sorted := slices.Sorted(slices.Values(times))
	return sorted[len(sorted)*p/100].Seconds() * 1000
}
