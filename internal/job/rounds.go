package job

import (
	"fmt"
)

// MaxRounds bounds --rounds, since the row has an entry for each round.
const MaxRounds = 1000

// EndsOnItsWord reports whether the run ends once a round changes nothing and says that it is done.
func (r *Request) EndsOnItsWord() bool { return r.Rounds > 0 && r.DoneWhen == "" }

// InRound returns the job for one of its rounds, from 1. news is what the model is told of the round before, or "".
func (j Job) InRound(round int, news string) Job {
	j.Round = round
	message := fmt.Sprintf("This is round %d of at most %d. Each round is a new session, and has the work of the earlier "+
		"rounds already. A round counts as done once its own step is complete, even if steps remain for later rounds.", round, j.Rounds)
	if j.EndsOnItsWord() {
		message += " If no step is left, change nothing, and call the finish tool with the status done."
	}
	if news != "" {
		message += "\n\n" + j.Secrets.Mask(news)
	}
	return j.Adding(message)
}
