package evidence

import (
	"testing"

	"github.com/chokepoint-cli/chokepoint/internal/job"
)

// Batches and follow-ups ask the request whether it has evidence, and a run asks For.
func TestARequestKnowsWhichOptionsAreEvidence(t *testing.T) {
	for _, option := range job.Options {
		var j job.Job
		switch field := option.In(&j.Request).(type) {
		case *bool:
			*field = true
		case *int:
			*field = 1
		case *string:
			*field = "x"
		case *[]string:
			*field = []string{"x"}
		}

		lacksEvidence := len(For(j, Setting{}).Evidence) == 0
		if lacksEvidence != j.LacksEvidence() {
			t.Errorf("--%s: For and job.Request.ShowsWork disagree on whether it is evidence", option.Flag)
		}
	}
}
