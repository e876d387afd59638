package state

import "strings"

const (
	metricsPrefix = "chokepoint_"
	metricsSuffix = ".prom"
	lockSuffix    = ".lock"
)

// MetricsFiles names a textfile for --metrics-dir, and its lock.
func MetricsFiles(stem string) (name, lock string) {
	name = metricsPrefix + stem + metricsSuffix
	return name, "." + name + lockSuffix
}

// IsMetrics knows those by name, and a textfile's draft. Any run may be writing one, so none is a run's work.
func IsMetrics(name string) bool {
	if hidden, isHidden := strings.CutPrefix(name, "."); isHidden {
		name = strings.TrimSuffix(strings.TrimSuffix(hidden, lockSuffix), draftSuffix)
	}
	return strings.HasPrefix(name, metricsPrefix) && strings.HasSuffix(name, metricsSuffix)
}
