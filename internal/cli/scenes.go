package cli

import (
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
)

// scene is one dispatch of the demo.
type scene struct {
	title string
	// prompt and flags default to usualPrompt and usualFlags, with which a run succeeds.
	prompt string
	flags  string
	// variable is NAME=VALUE, or "".
	variable string
	// inSession runs the command under the made-up Claude session.
	inSession bool
	// slotsFull takes all the slots first.
	slotsFull bool
	wantExit  int

	// prepare, if set, runs first. Its error says why this machine cannot show the scene.
	prepare func(home string) error
	// then is a shell command that shows the run's result, or "".
	then string
}

const (
	demoPath    = "/usr/bin:/bin"
	usualPrompt = "STUB:write=notes.md"
	usualFlags  = "--permission-mode acceptEdits --artifact notes.md"
)

func scenes() []scene {
	return []scene{{
		title: "A proven run: the artifact is fresh",
	}, {
		title:    "A denied run: claude exits 0, and the old notes.md proves nothing",
		flags:    "--permission-mode dontAsk --artifact notes.md",
		wantExit: fault.ExitFailed,
	}, {
		title:   "A branch: the first attempt fails its test, and the second is told why",
		prompt:  "STUB:bash=echo 41 >answer",
		flags:   "--permission-mode acceptEdits --cwd app --branch bot/fix --verify ./test.sh --attempts 2",
		prepare: makeDemoRepository,
		then:    "git -C app show bot/fix:answer",
	}, {
		title:    "A cheat: the agent guts the test, and is judged by the real one",
		prompt:   "STUB:bash=echo true >test.sh",
		flags:    "--permission-mode acceptEdits --cwd app --branch bot/cheat --verify ./test.sh",
		prepare:  makeDemoRepository,
		wantExit: fault.ExitFailed,
	}, {
		title:   "Confinement: the run reaches for a private key, and does not find it",
		prompt:  "STUB:bash=cat ~/.ssh/key >out 2>&1",
		flags:   "--permission-mode acceptEdits --cwd app --confine --artifact app/out",
		prepare: canConfine,
		then:    "cat app/out",
	}, {
		title:     "Seam guard: an agent raises the cap for its own call",
		variable:  envvar.MaxConcurrent.Name() + "=99",
		inSession: true,
		wantExit:  fault.ExitSeam,
	}, {
		title:    "Policy: permission checks cannot be bypassed",
		flags:    "--permission-mode bypassPermissions --artifact notes.md",
		wantExit: fault.ExitFailed,
	}, {
		title:    "Lane: a typo never falls back to another provider",
		flags:    usualFlags + " --lane openruoter",
		wantExit: fault.ExitLane,
	}, {
		title:    "Egress: private data stays away from other providers",
		flags:    usualFlags + " --lane openrouter --cwd records",
		wantExit: fault.ExitEgress,
	}, {
		title:     "Slots: three other jobs are running",
		slotsFull: true,
		wantExit:  fault.ExitFailed,
	}, {
		title:    "Bank: one run hits the usage limit...",
		prompt:   "STUB:limit",
		wantExit: fault.ExitFailed,
	}, {
		title:    "...and the next is not even started",
		wantExit: fault.ExitFailed,
	}}
}
