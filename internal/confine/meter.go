package confine

import (
	"bytes"
	"cmp"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/backend/builtin/model"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// maxEvent bounds what is held of one event, or of a response that is not streamed.
const maxEvent = 16 * text.MiB

// meter counts all that passes the proxy on its way to the provider. The run's program
// counts only its own requests, and nothing once it is killed.
type meter struct {
	price func(model string, tokens registry.Usage) (float64, bool)
	// These may be 0.
	budgetUSD float64
	maxTokens int64

	mu sync.Mutex
	// ended is the sum of the responses that have, and open are the others.
	ended   usage
	open    []*response
	refusal *fault.Error
}

type usage struct {
	tokens registry.Usage
	usd    float64
}

func (m *meter) add(sum *usage, r *response) {
	usd, _ := m.price(r.model, r.bill.Tokens)
	sum.usd += *cmp.Or(r.bill.CostUSD, &usd)
	sum.tokens.Add(r.bill.Tokens)
}

// total needs m.mu.
func (m *meter) total() usage {
	sum := m.ended
	for _, r := range m.open {
		m.add(&sum, r)
	}
	return sum
}

// admit holds the run's commands to its limits too: they can reach the proxy as its program does.
func (m *meter) admit() error {
	m.mu.Lock()
	defer m.mu.Unlock()

	switch used := m.total(); {
	case m.budgetUSD > 0 && used.usd >= m.budgetUSD:
		m.refusal = fault.New(fault.Budget, "the run used all its budget").Try("raise --max-budget-usd")
	case m.maxTokens > 0 && used.tokens.Total() >= m.maxTokens:
		m.refusal = fault.New(fault.Budget, "the run used all its tokens").Try("raise --max-total-tokens")
	default:
		return nil
	}
	return m.refusal
}

func (m *meter) watch(contentType string) io.WriteCloser {
	m.mu.Lock()
	defer m.mu.Unlock()

	r := &response{meter: m, whole: strings.Contains(contentType, "json")}
	m.open = append(m.open, r)
	return r
}

// response reads the usage out of one, as it passes.
type response struct {
	meter *meter
	// whole is true of one document, as opposed to a stream of events.
	whole bool
	held  []byte

	model string
	bill  model.Bill
}

func (r *response) Write(p []byte) (int, error) {
	for piece := range bytes.Lines(p) {
		if len(r.held) < maxEvent {
			r.held = append(r.held, piece...)
		}
		if !r.whole && bytes.HasSuffix(piece, []byte("\n")) {
			r.read()
		}
	}
	return len(p), nil
}

func (r *response) read() {
	data := bytes.TrimPrefix(r.held, []byte("data:"))
	r.held = r.held[:0]
	if !bytes.Contains(data, []byte(`"usage"`)) {
		return
	}

	r.meter.mu.Lock()
	defer r.meter.mu.Unlock()
	r.bill.Add(data)
	r.model = cmp.Or(r.model, gjson.GetBytes(data, "message.model").Str, gjson.GetBytes(data, "model").Str)
}

func (r *response) Close() error {
	r.read()

	m := r.meter
	m.mu.Lock()
	defer m.mu.Unlock()
	if i := slices.Index(m.open, r); i >= 0 {
		m.add(&m.ended, r)
		m.open = slices.Delete(m.open, i, i+1)
	}
	return nil
}

// Amend corrects what a session says of itself by what the proxy has seen.
func (c *Cell) Amend(state backend.State) backend.State {
	m := c.meter
	if m == nil {
		return state
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	state.Unfit = cmp.Or(state.Unfit, m.refusal)

	earlierUSD := 0.0
	if old := c.rules.job.Resumed; old != nil {
		earlierUSD = old.SessionCostUSD
	}
	spending := &state.Spending
	spending.SessionUSD = cmp.Or(spending.SessionUSD, &earlierUSD)
	spending.InTurn = false // no request can have gone unseen

	used := m.total()
	if used.tokens.Total() <= spending.Tokens.Total() {
		return state
	}
	_, priced := m.price("", used.tokens)
	spending.Tokens = used.tokens
	if !priced && used.usd == 0 {
		spending.Unpriced = true
	}

	const roundingUSD = 1e-9
	if unreported := used.usd - (*spending.SessionUSD - earlierUSD); unreported > roundingUSD {
		spending.UnreportedUSD = unreported
	}
	return state
}
