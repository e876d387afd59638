package batch

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/policy"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/slot"
	"github.com/chokepoint-cli/chokepoint/internal/stage/admit"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
)

// Shard is every Count-th task. Index may count from 0 or from 1: index 0 and
// index Count are the same shard.
type Shard struct {
	Index int `json:"index"`
	Count int `json:"count"`
}

// ParseShard reads I/N.
func ParseShard(value string) (Shard, error) {
	before, after, _ := strings.Cut(value, "/")
	index, indexErr := strconv.ParseUint(before, 10, 31)
	count, countErr := strconv.ParseUint(after, 10, 31)
	if indexErr != nil || countErr != nil || count == 0 || index > count {
		return Shard{}, fmt.Errorf("%q must be I/N, with I from 0 to N-1 or from 1 to N", value)
	}
	return Shard{Index: int(index), Count: int(count)}, nil
}

// Of keeps the shard's jobs.
func (s Shard) Of(jobs []*Job) []*Job {
	return slices.DeleteFunc(jobs, func(j *Job) bool { return j.group%s.Count != s.Index%s.Count })
}

// overlaps reports whether some task would be in both shards.
func (s Shard) overlaps(other Shard) bool {
	divisor, rest := s.Count, other.Count
	for rest != 0 {
		divisor, rest = rest, divisor%rest
	}
	return s.Index%divisor == other.Index%divisor
}

// Source identifies a batch: a file, with the flags and the folder that it is run with.
// Every batch on stdin has the same path, so for stdin the tasks count too.
func Source(journal string, defaults job.Request, fromStdin []*Job) string {
	defaults.PromptSources = nil // they hold the path as it was spelled
	source := []byte(journal + newIdentifier().work(defaults))
	for _, j := range fromStdin {
		source = append(source, j.identity...)
	}
	return digest(source)[:32]
}

// Claim admits one batch at a time to the tasks of a source's shard, waiting
// its turn for up to wait. A crash frees the claim.
func (r *Runner) Claim(
	ctx context.Context, source string, wait time.Duration,
) (release func(), err error) {
	shard := r.Shard
	pool := claimPool(r.Config)
	c := admit.New(r.Config, r.Warn).Slots.NewClaim(uuid.NewString())
	r.claim = c.ID
	c.Take(slot.Key(fmt.Sprintf(claimFormat, source, shard.Index%shard.Count, shard.Count)), 1)

	// Claim first and look second, so that two overlapping shards which start together see each other.
	deadline := time.Now().Add(wait)
	for {
		ticket, err := pool.Acquire(ctx, c, time.Until(deadline))
		if _, full := errors.AsType[*slot.Full](err); full {
			return nil, fault.New(fault.Duplicate,
				"another batch is running these tasks; try again when it has ended, or queue with --wait 1h")
		}
		if err != nil {
			return nil, state.Explain(err)
		}

		rivals, err := overlapping(pool, c.ID, source, shard)
		if err == nil && len(rivals) == 0 {
			return ticket.Release, nil
		}
		ticket.Release()
		if err != nil {
			return nil, state.Explain(err)
		}
		c.Limits = append(c.Limits, rivals...)
	}
}

// claimPool has a claim for each batch that is running.
func claimPool(config *policy.Config) *slot.Local {
	return &slot.Local{Dir: filepath.Join(registry.Registry(config.Dirs.Registry).BatchDir(), "active")}
}

// overlapping returns a limit for each other batch that is running some of a shard's tasks.
func overlapping(pool *slot.Local, ownID, source string, shard Shard) (limits []slot.Limit, err error) {
	entries, err := pool.List()
	for _, other := range entries {
		if other.ID == ownID || other.Queued {
			continue
		}
		if key := other.Holds[0]; sharesTasks(key, source, shard) {
			limits = append(limits, slot.Limit{Key: key, Max: 1})
		}
	}
	return limits, err
}

// claimFormat spells a source and its shard.
const claimFormat = "%s %d/%d"

func sharesTasks(key slot.Key, source string, shard Shard) bool {
	var theirSource string
	var theirs Shard
	_, err := fmt.Sscanf(string(key), claimFormat, &theirSource, &theirs.Index, &theirs.Count)
	return err == nil && theirSource == source && shard.overlaps(theirs)
}
