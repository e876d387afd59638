package main

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/google/uuid"

	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// history measures a user with 100 days of 1,000 runs.
func history(b *bench) {
	empty := newBench(b.root, "no-history")
	b.writeOldRows()
	b.writeLargeLedger()
	b.writeLargeGlobalConfig()
	syscall.Sync()

	ms := medians(300, b.timer(headless), empty.timer(headless))
	ratio("Dispatch with 100,000 rows, a 100 MB ledger and a 10 MB `~/.claude.json` ÷ with none", ms[0], ms[1], 1.15)

	first := b.run("chokepoint ps")
	ms = medians(9,
		b.timer("chokepoint ps"),
		b.timer("chokepoint report"),
		b.timer("chokepoint report --since 200d"),
	)
	row("`ps` with those rows", ms[0], " ms", 30, fmt.Sprintf("(%.2g s the first time)", first.Seconds()))
	row("A 24-hour report on them, which span 100 days", ms[1]/1000, " s", 1,
		fmt.Sprintf("(%.2g s for all of them)", ms[2]/1000))
}

// writeOldRows runs one job, and copies its row with other ids and earlier dates.
func (b *bench) writeOldRows() {
	const (
		rows   = 100_000
		perDay = 1000
	)
	dateField := func(t time.Time) string { return `_at":"` + t.UTC().Format(time.DateOnly) }

	b.run(headless)
	dir := b.home + "/.himmel/registry/live/"
	sampleName := must(os.ReadDir(dir))[0].Name()
	sampleID := strings.TrimSuffix(sampleName, ".json")
	sample := string(must(os.ReadFile(dir + sampleName)))

	for i := range rows {
		id := uuid.NewString()
		at := time.Now().Add(-time.Duration(i+1) * 24 * time.Hour / perDay)
		content := strings.ReplaceAll(sample, sampleID, id)
		content = strings.ReplaceAll(content, dateField(time.Now()), dateField(at))

		path := dir + id + ".json"
		check(os.WriteFile(path, []byte(content), 0o600))
		check(os.Chtimes(path, at, at))
	}
}

func (b *bench) writeLargeLedger() {
	const format = `{"ts":%q,"leg":"old","verdict":"PROCEED",` +
		`"five_hour":"1","seven_day":"1","age":"1","degraded":false}` + "\n"

	line := fmt.Sprintf(format, state.At(time.Now().AddDate(0, 0, -9)))
	b.write(".himmel/cadence-ledger.jsonl", strings.Repeat(line, 100*text.MiB/len(line)))
}

// writeLargeGlobalConfig puts the account last, behind about 10 MB of projects.
func (b *bench) writeLargeGlobalConfig() {
	projects := strings.Repeat(`"/some/path":{"history":["some words"]},`, 10*text.MiB/40)
	b.write(".claude.json", `{"projects":{`+projects+`"/":{}},"oauthAccount":{"accountUuid":"7e57"}}`)
}
