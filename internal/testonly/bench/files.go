package main

import (
	"context"
	"fmt"

	"github.com/chokepoint-cli/chokepoint/internal/evidence"
	"github.com/chokepoint-cli/chokepoint/lane"
)

const filesMatrix = `corpus = [{name = "private", markers = [".salus"]}, {name = "code", roots = ["~/tree", "~/small"]}]
rule = [{corpus = "code", provider = "*", purpose = "*", verdict = "allow"}]`

// files measures the two steps that walk a folder: the check of an artifact, and an egress decision.
func files(b *bench) {
	for i := range 100_000 {
		b.write(fmt.Sprintf("tree/%d/%d/%d", i/10_000, i/100, i), "x")
	}
	b.write("small/file", "x")
	b.write(".config/chokepoint/egress.toml", filesMatrix)

	ms := medians(5,
		artifactTimer(b.home+"/tree"),
		artifactTimer(b.home+"/tree/0"),
		b.egressTimer(b.home+"/tree"),
	)
	small := median(200, b.egressTimer(b.home+"/small"))

	row("Snapshot and check of a 100,000-file artifact", ms[0]/1000, " s", 1.5,
		fmt.Sprintf("(%.2g s for 10,000)", ms[1]/1000))
	row("An egress decision, loading the matrix included", small, " ms", 2, "")
	row("The same with 100,000 files to search for markers", ms[2]/1000, " s", 0.5, "")
}

// artifactTimer leaves the folder unchanged, which is the slow case: a fresh
// file would end the check early.
func artifactTimer(dir string) timer {
	ctx := context.Background()
	return timed(func() {
		snapshot := must(evidence.Take(ctx, dir))
		if snapshot.Check(ctx) == nil {
			panic("an untouched artifact passed")
		}
	})
}

func (b *bench) egressTimer(dir string) timer {
	return timed(func() {
		openRouter := must(lane.Resolve(lane.OpenRouter, nil, b.env))
		gate := must(openRouter.Gate())
		must(gate.Check(lane.Exposure{Dirs: []string{dir}}))
	})
}
