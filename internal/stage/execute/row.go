package execute

import (
	"cmp"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/stage/admit"
	"github.com/chokepoint-cli/chokepoint/internal/stage/vet"
	"github.com/chokepoint-cli/chokepoint/internal/sys/proc"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/text/secret"
)

// rowDelay gathers the changes at the start of a one-shot run into one write.
const rowDelay = 10 * time.Millisecond

// liveRow is the row of a run that has not ended. The run's socket uses it too, so it has a lock.
type liveRow struct {
	registry registry.Registry
	secrets  secret.Set
	warn     func(string)
	// earlierUSD is what a resumed session had cost before.
	earlierUSD float64

	mu      sync.Mutex
	row     registry.Row
	changed bool
	// notBefore is when it may next be written.
	notBefore time.Time
}

func newLiveRow(spec vet.Spec, grant *admit.Grant, reg registry.Registry, warn func(string)) *liveRow {
	row := spec.Row
	row.Version = registry.Version
	row.ID = spec.ID
	row.Task = spec.Task
	row.Mode = spec.Shape
	row.Lane = spec.Invocation.Lane.Name
	row.Requested.Profile = spec.Invocation.Profile
	row.Requested.Preset = spec.Invocation.Preset
	row.Model = spec.Model
	row.PermissionMode = spec.PermissionMode
	row.Notes = slices.Clone(spec.Notes)

	row.Status = registry.Dispatched
	row.DispatchedAt = state.Now()
	row.WaitMS = grant.Waited.Milliseconds()
	row.PID = os.Getpid()
	row.PIDStart = proc.Started(row.PID)

	if spec.Confinement != nil {
		row.Confinement = spec.Confinement.Record()
	}
	row.Door = spec.Can.Relay
	row.Bypass = spec.Invocation.Bypass
	if row.Bypass != "" {
		row.Notes = append(row.Notes,
			"it asked to bypass permissions, so it ran confined in dontAsk, with each call allowed")
	}
	if spec.Attempts > 0 {
		row.Attempts = 1
	}

	row.Artifacts = spec.Artifacts
	if len(spec.Artifacts) > 0 {
		row.Artifact = spec.Artifacts[0]
	}
	if old := spec.Resumed; old != nil {
		row.ResumedFrom = old.ID
		row.SessionID = old.Session()
		row.SessionCostUSD = old.SessionCostUSD
	}
	if reserved := grant.ReservedUSD(); reserved > 0 {
		row.SetCost(reserved, registry.FromBudget) // until the run ends with a figure of its own
	}
	return &liveRow{registry: reg, secrets: spec.Secrets, warn: warn, earlierUSD: row.SessionCostUSD, row: row}
}

// create writes the row for the first time.
func (l *liveRow) create() error {
	l.mu.Lock()
	defer l.mu.Unlock()

	if l.row.Mode == registry.Print {
		l.notBefore = time.Now().Add(rowDelay)
	}
	return l.writeWithName()
}

func (l *liveRow) writeWithName() error {
	if l.row.Name != "" {
		if err := l.registry.Name(l.row.Name, l.row.ID); err != nil {
			return err
		}
	}
	l.changed = false
	return l.registry.Write(&l.row)
}

// flush writes the row if it has changed. A failure is not final: the write at the end is.
func (l *liveRow) flush() {
	l.mu.Lock()
	defer l.mu.Unlock()

	if l.changed && !time.Now().Before(l.notBefore) {
		err := l.registry.Write(&l.row)
		l.changed = err != nil
	}
}

// update changes the row, and writes it.
func (l *liveRow) update(change func(*registry.Row)) {
	l.mu.Lock()
	change(&l.row)
	l.changed = true
	l.notBefore = time.Time{}
	l.mu.Unlock()

	l.flush()
}

func (l *liveRow) snapshot() registry.Row {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.row
}

// follow takes in what the session has said.
func (l *liveRow) follow(said backend.State) {
	l.mu.Lock()
	defer l.mu.Unlock()
	row := &l.row

	l.set(&row.SessionID, cmp.Or(label(said.SessionID), row.SessionID))
	l.set(&row.Model, cmp.Or(label(said.Model), row.Model))
	l.set(&row.PermissionMode, cmp.Or(label(said.PermissionMode), row.PermissionMode))
	l.set(&row.ClaudeVersion, cmp.Or(label(said.Version), row.ClaudeVersion))
	l.set(&row.ShortID, said.ShortID)
	l.set(&row.Transcript, said.Transcript)
	l.set(&row.Attention, said.Attention)

	if said.PID != 0 && said.PID != row.WorkerPID {
		row.Status = registry.Running
		row.WorkerPID = said.PID
		row.WorkerStart = proc.Started(said.PID)
		l.changed = true
	}

	// In case we are killed. A reserved budget stays, since it then counts in full.
	if said.Spending.Tokens != row.Tokens {
		row.Tokens = said.Spending.Tokens
		l.changed = true
		if row.CostBasis != registry.FromBudget {
			row.SetCost(said.Spending.Cost(l.earlierUSD, 0))
		}
	}
}

func (l *liveRow) set(field *string, value string) {
	l.changed = l.changed || *field != value
	*field = value
}

// note warns, and keeps the warning on the row.
func (l *liveRow) note(message string) {
	l.mu.Lock()
	defer l.mu.Unlock()

	message = l.secrets.Mask(message)
	if !slices.Contains(l.row.Notes, message) {
		l.row.Notes = append(l.row.Notes, message)
		l.changed = true
		l.warn(message)
	}
}

func (l *liveRow) setTestOutput(lines []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.row.VerifyOutput = lines
}

// setChecked notes when the evidence was looked at. Record adds the verdict.
func (l *liveRow) setChecked() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.row.ArtifactCheck = &registry.Check{Path: l.row.Artifact, CheckedAt: state.Now()}
}

func (l *liveRow) setBlocked(hosts []string) {
	l.mu.Lock()
	defer l.mu.Unlock()

	if len(hosts) != len(l.row.Confinement.Blocked) {
		confinement := *l.row.Confinement // a snapshot may share it
		confinement.Blocked = hosts
		l.row.Confinement = &confinement
		l.changed = true
	}
}
