package job

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/internal/text/secret"
)

const (
	// maxSubject is the customary length of a commit's first line.
	maxSubject = 72
	maxBody    = 8000
	// maxShownCheck is how much of a check's command a commit or a report quotes.
	maxShownCheck = 200
)

// AskForSummary is for the prompt of a job that [Job.WantsSummary].
const AskForSummary = "Begin your final answer with one short line that says what you changed, as the subject of a commit would."

// WantsSummary reports whether the model's answer serves as a commit message, and as nothing else that the caller has asked for.
func (j *Job) WantsSummary() bool {
	return j.Branch != "" && !j.IsApart && !j.ExpectReply && j.SchemaFile == ""
}

// Summary says what a run has done, in the form of a commit message.
type Summary struct {
	Subject string
	Body    string
}

// Summarize returns the model's account of its work: the summary that it gave the finish tool, or else its reply. If it
// said nothing of use, the subject is the task's first line. finish may be nil.
func (j *Job) Summarize(finish *registry.Finish, reply string) Summary {
	if finish != nil {
		reply = cmp.Or(finish.Summary, reply)
	}
	if j.Checkout != "" { // the run's repository will be gone
		reply = strings.ReplaceAll(reply, j.Seen(j.Worktree)+"/", "")
	}

	said := strings.ReplaceAll(j.Secrets.Mask(reply), "\r\n", "\n")
	if summary := summaryOf(text.Harmless(text.Cut(said, maxBody))); summary.Subject != "" {
		return summary
	}
	for line := range strings.Lines(j.Secrets.Mask(cmp.Or(j.Brief, j.Prompt))) {
		if line = withoutMarkup(line); line != "" {
			return Summary{Subject: text.Line(line, maxSubject)}
		}
	}
	return Summary{Subject: "Unattended change"}
}

// summaryOf takes the first line that says something as the subject, and what follows as the body.
func summaryOf(said string) Summary {
	saysNothing := regexp.MustCompile(`(?i)^(\S*|(all|it's|it is|the task is|task) (done|completed?|finished|set)|.*:)[.!]?$`)
	for said != "" {
		line, rest, _ := strings.Cut(said, "\n")
		line = withoutMarkup(line)
		if saysNothing.MatchString(line) {
			said = rest
			continue
		}

		subject := strings.TrimSuffix(line, ".")
		if len([]rune(subject)) <= maxSubject {
			return Summary{Subject: subject, Body: strings.TrimSpace(rest)}
		}
		return Summary{Subject: startOf(line), Body: strings.TrimSpace(said)}
	}
	return Summary{}
}

// withoutMarkup trims the marks of a Markdown heading, a list item or bold text from a line.
func withoutMarkup(line string) string {
	bold := regexp.MustCompile(`(^|\s)\*\*([^*\s][^*]*)\*\*`) // and not a secret's mask
	return bold.ReplaceAllString(strings.Trim(line, "#- \t\r\n"), "$1$2")
}

// startOf shortens a line to its first sentence, or else to the words that fit in a subject.
func startOf(line string) string {
	fits := string([]rune(line)[:maxSubject-1])
	if sentence, _, found := strings.Cut(fits, ". "); found && strings.Contains(sentence, " ") {
		return sentence
	}
	if end := strings.LastIndexByte(fits, ' '); end > 0 {
		fits = fits[:end]
	}
	return strings.TrimRight(fits, ",;:") + "…"
}

// NameOfCheck returns a check's command for a text that others will read, or "the check" if the command could hold a secret.
func NameOfCheck(command string, secrets secret.Set) string {
	if strings.TrimSpace(command) == "" || mayPassSecret(command) || secrets.FoundIn(command) || secret.InCommand(command) {
		return "the check"
	}
	return "`" + text.Line(command, maxShownCheck) + "`"
}

// mayPassSecret reports whether a command has one of the forms in which a password or a token is passed, whatever its name.
func mayPassSecret(command string) bool {
	forms := []string{
		`(^|\s)\w+=`,            // a variable
		`=\S{6}`,                // an option's value
		`://|\S:\S*@`,           // a URL or a login
		`\s-u\s*\S+:|\s-p\S{5}`, // as in curl -u USER:PASSWORD and mysql -pPASSWORD
	}
	if regexp.MustCompile(strings.Join(forms, "|")).MatchString(command) {
		return true
	}

	// A long word with a digit may be a password, as in redis-cli -a s3cretvalue.
	isWord := regexp.MustCompile(`^['"]?[[:alnum:]+_-]{8,}['"]?$`)
	return slices.ContainsFunc(strings.Fields(command)[1:], func(argument string) bool {
		return isWord.MatchString(argument) && strings.ContainsAny(argument, "0123456789")
	})
}
