package workspace

import (
	"path/filepath"
	"strings"
)

// These work on lists of paths from the top of a checkout.

func setOf(items []string) map[string]bool {
	set := make(map[string]bool, len(items))
	for _, item := range items {
		set[item] = true
	}
	return set
}

func only[T any](items []T, keep func(T) bool) (kept []T) {
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

func without(paths, others []string) []string {
	isOther := setOf(others)
	return only(paths, func(path string) bool { return !isOther[path] })
}

// outside returns the paths that neither equal nor lie inside any of the others.
func outside(paths, others []string) []string {
	isOther := setOf(others)
	return only(paths, func(path string) bool { return !liesIn(path, isOther) })
}

// liesIn reports whether a set has a path, or a folder above it.
func liesIn(path string, set map[string]bool) bool {
	for path = strings.TrimSuffix(path, "/"); path != "."; path = filepath.Dir(path) {
		if set[path] {
			return true
		}
	}
	return false
}

func below(dir string, paths []string) (joined []string) {
	for _, path := range paths {
		joined = append(joined, dir+"/"+path)
	}
	return joined
}
