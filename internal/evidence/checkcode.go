package evidence

import (
	"context"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/ecosystem"
	"github.com/chokepoint-cli/chokepoint/internal/workspace"
)

// checkCode is what a check consists of on the base.
type checkCode struct {
	// text is the command, with the shell code of all that it leads to.
	text string
	// helpers are the scripts that those name, which may be tests or the code under test.
	helpers map[string]string
	command string
}

func (t *Trials) readCheck(ctx context.Context) error {
	const depth = 3
	t.check = checkCode{command: t.Job.Verify, text: t.Job.Verify, helpers: map[string]string{}}

	next := t.Scripts
	for range depth {
		texts, err := t.Change.Before.Read(ctx, next)
		if err != nil {
			return err
		}
		for _, path := range next {
			code := workspace.ShellCode(path, ecosystem.CommandsIn(path, texts[path]))
			t.check.helpers[path] = code
			t.check.text += "\n" + code
		}
		next = t.check.newlyNamed(t.basePaths)
	}
	return nil
}

// newlyNamed returns the shell scripts and the task runners' files that the code names, and that have not been read.
func (c checkCode) newlyNamed(paths []string) (named []string) {
	isWord := map[string]bool{}
	for _, word := range regexp.MustCompile(`[\w.+-]+`).FindAllString(c.text, -1) {
		isWord[word] = true
		for _, recipe := range ecosystem.RecipesOf(word) {
			isWord["./"+recipe] = true
		}
	}

	for _, path := range paths {
		name := filepath.Base(path)
		isShell := slices.Contains([]string{".sh", ".bash", ".mk"}, filepath.Ext(path))
		isScript := isWord[name] && (isShell || ecosystem.IsSource(path) && strings.Contains(name, "test"))
		isProgram := isWord[name] && filepath.Ext(path) == "" && strings.Contains(c.text, "/"+name) && strings.Contains(c.text, path)
		if _, wasRead := c.helpers[path]; !wasRead && (isScript || isProgram || isWord["./"+path]) {
			named = append(named, path)
		}
	}
	return named
}

// names reports whether the check's code has the name of a file.
func (c checkCode) names(path string) bool { return hasWord(c.text, filepath.Base(path)) }

// hasWord reports whether a text has a word that is no part of a longer one.
func hasWord(text, word string) bool {
	return word != "" && strings.Contains(text, word) && regexp.MustCompile(`(^|[^\w-])`+regexp.QuoteMeta(word)+`($|[^\w-])`).MatchString(text)
}

// ignoresResultOf reports whether the check carries on when the runner of a test fails, as a script without set -e does.
func (c checkCode) ignoresResultOf(s site) bool {
	scripts := []string{c.command}
	for path, code := range c.helpers {
		if filepath.Base(path) == "package.json" || strings.Contains(code, "\n\t") && !strings.HasSuffix(path, "sh") {
			scripts = slices.AppendSeq(scripts, strings.Lines(code)) // each line has a shell of its own
		} else {
			scripts = append(scripts, code)
		}
	}

	heeds := regexp.MustCompile(`set -\w*e|\bexit\b|\$\?`).MatchString
	ignores := regexp.MustCompile(`\|\| *(true|:|echo)|^\t@?-`).MatchString
	return slices.ContainsFunc(scripts, func(script string) bool {
		commands := strings.FieldsFunc(strings.TrimRight(script, "; \r\n"), func(c rune) bool { return c == ';' || c == '\n' })
		slices.Reverse(commands)
		following := slices.IndexFunc(commands, s.IsStartedBy)
		return following >= 0 && (ignores(commands[following]) || following > 0 && !heeds(script))
	})
}
