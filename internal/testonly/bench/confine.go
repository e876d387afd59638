package main

import "os"

// confinement measures a confined dispatch beside a plain one, and beside Anthropic's sandbox runtime.
func confinement(b *bench) {
	const dispatch = headless + " --cwd work"
	b.write("work/README", "A folder for the run.\n")
	timers := []timer{b.timer(dispatch + " --confine"), b.timer(dispatch)}

	ms := medians(201, timers...)
	ratio("A confined dispatch ÷ a plain one", ms[0], ms[1], 3)

	if !available("srt", "srt") {
		return
	}
	b.write(".srt-settings.json", `{
		"network": {"allowedDomains": ["api.anthropic.com"], "deniedDomains": []},
		"filesystem": {"denyRead": ["~/.ssh"], "allowWrite": ["work"], "denyWrite": []}
	}`)
	withNode := b.with("PATH=" + os.Getenv("PATH"))
	ms = medians(31, timers[0], withNode.timer("srt ./worker"))
	ratio("A confined dispatch ÷ `srt worker`", ms[0], ms[1], 1.0/15)
}
