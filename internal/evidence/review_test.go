package evidence

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// However the writes fall, a reviewer gets each small file whole, and the name of any other.
func TestBoundedDiffNamesWhatItLeavesOut(t *testing.T) {
	const small = "diff --git a/small b/small\n+diff --git is only text here\n"
	large := "diff --git a/large b/large\n" + strings.Repeat("+line\n", maxFileDiff/5)
	long := "diff --git a/long b/long\n+" + strings.Repeat("x", 3*maxFileDiff) + "\n"
	const binary = "diff --git a/binary b/binary\n+\x00\n"

	random := rand.New(rand.NewPCG(1, 2))
	for range 20 {
		var diff boundedDiff
		for part := range slices.Chunk([]byte(small+large+long+small+binary), 1+random.IntN(5000)) {
			_, _ = diff.Write(part)
		}
		diff.endFile()

		want := []string{"diff --git a/large b/large\n", "diff --git a/long b/long\n", "diff --git a/binary b/binary\n"}
		if diff.kept.String() != small+small || !slices.Equal(diff.omitted, want) {
			t.Fatalf("kept %.200q, and left out %q", diff.kept.String(), diff.omitted)
		}
	}
}
