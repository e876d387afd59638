package ecosystem

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/sys/files"
)

// A shell's exit codes for a program that it cannot start.
const (
	exitNotExecutable = 126
	exitNotFound      = 127
)

// nearTheEnd is how many lines may follow the complaint about a missing tool, for it to be why a check has failed.
const nearTheEnd = 5

// lacksProgram match the lines by which a shell, make, env or a package manager says that it cannot start a program.
var lacksProgram = []string{
	`: (?:line )?\d+: (?:exec: )?(\S+): (?:(?:command )?not found|Permission denied|cannot execute.*|.*bad interpreter.*)$`,
	`^\w*sh: (\S+): (?:command )?not found$`,
	`: command not found: (\S+)$`,
	`(?:^make(?:\[\d+\])?:|env:|failed to run command) ['‘]?([^\s'’]+)['’]?: No such file`,
	`(?:: line \d+:|cannot open) (\S*/\S+): No such file`,
	`Command "(\S+)" not found`,
	"Failed to spawn: `(\\S+)`",
}

// wrappersOwn matches what make and the package managers print after the command that they ran has failed.
const wrappersOwn = `^\s*($|npm |make(\[\d+\])?: |Caused by: |error Command|info Visit|Exit status)|ELIFECYCLE|ERR_PNPM|node_modules missing` +
	`|: Failed$|^/\S+:$|^spawn ENOENT$`

// Check is a check that has run.
type Check struct {
	// Code is its command, with the scripts that the command names.
	Code string
	// Dir is where it started. Tops are the paths by which it knows the top of its repository.
	Dir  string
	Tops []string

	ExitCode int
	// Output is its last lines.
	Output []string
	// Blocked are the hosts that a sandbox has kept from it.
	Blocked []string
}

// Obstacle returns the line of output which shows that a check could not run, as opposed to finding a
// fault. It is "" if there is none. What the task may be about is no obstacle, such as a missing
// script of the repository's, or a typing error in the code under test.
func (c Check) Obstacle() string {
	isWrappers := regexp.MustCompile(wrappersOwn)
	signs := compile(slices.Concat(Gather(func(e Ecosystem) []string { return e.CannotRun }), c.signsOfBlocking()))
	complaints := compile(lacksProgram)

	isInline := regexp.MustCompile(`(^|: )(/bin/)?sh: (line )?1: `) // a script of npm's, or a recipe of make's

	following := 0
	for i, line := range slices.Backward(c.Output) {
		if c.ExitCode != 0 && slices.ContainsFunc(signs, func(sign *regexp.Regexp) bool { return sign.MatchString(line) }) {
			return line
		}
		for _, complaint := range complaints {
			match := complaint.FindStringSubmatch(line)
			if match == nil {
				continue
			}

			endsRunner := following == 0 && i < len(c.Output)-1 && c.ExitCode != 0 && isInline.MatchString(line)
			if endsRunner && !strings.Contains(match[1], "/") || c.needs(match[1], following) {
				return line
			}
		}
		if !isWrappers.MatchString(line) {
			following++
		}
	}

	if len(c.Output) <= 2 && regexp.MustCompile(`^/bin/sh: (-c: line )?\d+: [Ss]yntax error`).MatchString(strings.Join(c.Output, "")) {
		return c.Output[0]
	}
	return ""
}

// signsOfBlocking match a complaint about a registry, or a port of this machine's, that a sandbox has blocked.
func (c Check) signsOfBlocking() (signs []string) {
	registries := Gather(func(e Ecosystem) []string { return e.Registries })
	for _, host := range c.Blocked {
		if slices.Contains(registries, host) {
			signs = append(signs, `//`+regexp.QuoteMeta(host)+`\b`)
		}
		if strings.HasPrefix(host, "localhost:") {
			signs = append(signs, `(?i)connection refused|ECONNREFUSED|(failed|could not|couldn't) connect`)
		}
	}
	return signs
}

// needs reports whether the check has failed for want of a program. following counts the lines after the complaint.
func (c Check) needs(program string, following int) bool {
	gaveUp := c.ExitCode == exitNotFound || c.ExitCode == exitNotExecutable || following == 0
	isTool := slices.Contains(Gather(func(e Ecosystem) []string { return slices.Concat(e.Toolchain, e.Runners) }), filepath.Base(program))
	if isTool && (gaveUp || c.ExitCode != 0 && following <= nearTheEnd) {
		return true
	}
	if !gaveUp || c.ExitCode == 0 {
		return false
	}

	if !strings.Contains(program, "/") {
		isNamed := regexp.MustCompile(`(^|[^\w./-])` + regexp.QuoteMeta(program) + `($|[^\w./-])`).MatchString(c.Code)
		mayBeFunction := regexp.MustCompile(`(?m)^\s*(\.|source|load) +\S+\.(ba)?sh\b`).MatchString(c.Code)
		return isNamed && !mayBeFunction
	}

	path := files.From(c.Dir, program)
	isInside := slices.ContainsFunc(c.Tops, func(top string) bool { return files.Within(path, top) })
	isInstalled := slices.ContainsFunc(strings.Split(program, "/"), IsNamedLikeDependencies)
	isBroken := !filepath.IsAbs(program) && exists(path) && strings.Contains(c.Code, program)
	return !isInside || isInstalled || isBroken
}

func compile(expressions []string) (compiled []*regexp.Regexp) {
	for _, expression := range expressions {
		compiled = append(compiled, regexp.MustCompile(expression))
	}
	return compiled
}
