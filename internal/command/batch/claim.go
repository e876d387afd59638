package batch

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/chokepoint-cli/chokepoint/chokepoint"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/host"
	"github.com/chokepoint-cli/chokepoint/internal/slot"
)

// Shard is every Count-th task. Index may count from 0 or from 1: index 0 and
// index Count are the same shard.
type Shard struct{ Index, Count int }

// Of keeps the shard's jobs.
func (s Shard) Of(jobs []*Job) []*Job {
	return slices.DeleteFunc(jobs, func(j *Job) bool { return j.Index%s.Count != s.Index%s.Count })
}

// overlaps reports whether some task would be in both shards.
func (s Shard) overlaps(other Shard) bool {
	divisor, rest := s.Count, other.Count
	for rest != 0 {
		divisor, rest = rest, divisor%rest
	}
	return s.Index%divisor == other.Index%divisor
}

// Source tells one batch from another: a file, with the flags and the folder that
// it is run with. All of stdin has one path, so there the tasks count too.
func Source(journal string, defaults chokepoint.Request, fromStdin []*Job) string {
	defaults.PromptSources = nil // they hold the path as it was spelled
	source := []byte(journal + newIdentifier().work(defaults))
	for _, job := range fromStdin {
		source = append(source, job.identity...)
	}
	return digest(source)[:32]
}

// Claim admits one batch at a time to the tasks of a source's shard, waiting
// its turn for up to wait. A crash frees the claim.
func Claim(ctx context.Context, h *host.Host, source string, shard Shard, wait time.Duration) (release func(), err error) {
	const keyFormat = "%s %d/%d"
	pool := &slot.Local{Dir: filepath.Join(h.Registry.BatchDir(), "active")}
	c := h.Claim(uuid.NewString())
	c.Take(slot.Key(fmt.Sprintf(keyFormat, source, shard.Index%shard.Count, shard.Count)), 1)

	others, err := pool.List()
	if err != nil {
		return nil, host.StateError(err)
	}
	for _, other := range others {
		var theirSource string
		var theirs Shard
		_, err := fmt.Sscanf(string(other.Holds[0]), keyFormat, &theirSource, &theirs.Index, &theirs.Count)
		if err == nil && theirSource == source && shard.overlaps(theirs) {
			c.Limits = append(c.Limits, slot.Limit{Key: other.Holds[0], Max: 1})
		}
	}

	ticket, err := pool.Acquire(ctx, c, wait)
	if _, full := errors.AsType[*slot.Full](err); full {
		return nil, fault.New(fault.Duplicate, "another batch is running these tasks; try again when it has ended, or queue with --wait 1h")
	}
	if err != nil {
		return nil, host.StateError(err)
	}
	return ticket.Release, nil
}
