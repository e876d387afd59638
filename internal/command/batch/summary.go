package batch

import (
	"fmt"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// Summary is how a whole batch ended.
type Summary struct {
	Tasks  int
	Proven int
	// Later counts the tasks that only have to be tried later.
	Later int
	// Halt is what stopped the batch early, or nil.
	Halt *fault.Error

	CostUSD       float64
	CostEstimated bool
}

// Summarize adds up the results of a batch that had a number of tasks.
func Summarize(results []Result, tasks int, halt *fault.Error) Summary {
	s := Summary{Tasks: tasks, Halt: halt}
	for _, r := range results {
		s.CostUSD += r.CostUSD
		s.CostEstimated = s.CostEstimated || r.CostEstimated
		switch {
		case r.Proven():
			s.Proven++
		case r.Status == TryLater:
			s.Later++
		}
	}
	return s
}

// Headline is the summary in a sentence.
func (s Summary) Headline() string {
	headline := fmt.Sprintf("%d of %s proven; cost %s", s.Proven, text.Plural(s.Tasks, "task"), text.Dollars(s.CostUSD, s.CostEstimated))
	if s.Later > 0 {
		headline += fmt.Sprintf("; %d to try later, with --resume", s.Later)
	}
	return headline
}

// Status is Completed only if each task has a result that proves it.
func (s Summary) Status() registry.Status {
	if s.Proven == s.Tasks {
		return registry.Completed
	}
	return registry.Incomplete
}

// ExitCode is the batch's detailed exit code. "Try later" means that trying later would finish the batch.
func (s Summary) ExitCode() int {
	switch {
	case s.Proven == s.Tasks:
		return 0
	case s.Proven+s.Later == s.Tasks:
		return fault.ExitTryLater
	case s.Halt != nil && s.Halt.ExitCode() != fault.ExitTryLater:
		return s.Halt.ExitCode()
	}
	return fault.ExitFailed
}
