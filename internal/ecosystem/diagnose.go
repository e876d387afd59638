package ecosystem

import (
	"cmp"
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
	`^\S*sh: (\S+): (?:command )?not found$`,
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
	// MayBeNegated is true of a command such as "! grep", which passes if it cannot start its program.
	MayBeNegated bool
	// Output is its last lines.
	Output []string
	// Blocked are the hosts that a sandbox has kept from it.
	Blocked []string
}

// Obstacle returns the line of output which shows that a check could not run, as opposed to finding a
// fault. It is "" if there is none. What the task may be about is no obstacle, such as a missing
// script of the repository's, or a typing error in the code under test.
func (c Check) Obstacle() string {
	return cmp.Or(c.missingProgram(), c.toolsComplaint(), c.missingPackage(), c.syntaxError())
}

func (c Check) missingProgram() string {
	complaints := compile(lacksProgram)
	isWrappers := regexp.MustCompile(wrappersOwn)
	isInline := regexp.MustCompile(`(^|: )(/bin/)?sh: (line )?1: [^/]*$`) // a script of npm's, or a recipe of make's

	following := 0
	for i, line := range slices.Backward(c.Output) {
		endsRunner := following == 0 && i < len(c.Output)-1 && c.ExitCode != 0 && isInline.MatchString(line)
		for _, complaint := range complaints {
			if match := complaint.FindStringSubmatch(line); match != nil && (endsRunner || c.needs(match[1], following)) {
				return line
			}
		}
		if !isWrappers.MatchString(line) {
			following++
		}
	}
	return ""
}

func (c Check) toolsComplaint() string {
	signs := compile(slices.Concat(Gather(func(e Ecosystem) []string { return e.CannotRun }), c.signsOfBlocking()))
	return c.lastIfFailed(func(line string) bool {
		return slices.ContainsFunc(signs, func(sign *regexp.Regexp) bool { return sign.MatchString(line) })
	})
}

// missingPackage finds a package that package.json names, and that is not installed.
func (c Check) missingPackage() string {
	complaint := regexp.MustCompile(`Cannot find (?:module|package) '([^./'][^']*)'`)
	return c.lastIfFailed(func(line string) bool {
		match := complaint.FindStringSubmatch(line)
		return match != nil && strings.Contains(c.Code, `"`+match[1]+`":`)
	})
}

// syntaxError finds an error in the command itself, after which the shell prints at most the command.
func (c Check) syntaxError() string {
	complaint := regexp.MustCompile(`^/bin/sh: (-c: line )?\d+: [Ss]yntax error`)
	isAll := len(c.Output) == 1 || len(c.Output) == 2 && strings.HasPrefix(c.Output[1], "/bin/sh")
	return c.lastIfFailed(func(line string) bool { return isAll && complaint.MatchString(line) })
}

// lastIfFailed returns the last line of a failed check that is a sign, or "".
func (c Check) lastIfFailed(isSign func(line string) bool) string {
	for _, line := range slices.Backward(c.Output) {
		if c.ExitCode != 0 && isSign(line) {
			return line
		}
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
	if !gaveUp || c.ExitCode == 0 && !c.MayBeNegated {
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
