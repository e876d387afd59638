package confine

import (
	"bytes"
	"cmp"
	"io"
	"strings"
	"sync/atomic"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/backend/builtin/model"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/meter"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

// maxEvent bounds what is held of one event, or of a response that is not streamed.
const maxEvent = 16 * text.MiB

// traffic meters all that passes the proxy on its way to the provider. The run's commands can reach the proxy too,
// while the run's program counts only its own requests, and reports nothing once it is killed.
type traffic struct {
	meter *meter.Meter
	// refusal is set once the budget has blocked a request.
	refusal atomic.Pointer[fault.Error]
}

func (t *traffic) admit() error {
	refusal := t.meter.Allow("", registry.Usage{})
	if refusal == nil {
		return nil
	}
	t.refusal.Store(refusal)
	return refusal
}

func (t *traffic) watch(model, contentType string) io.WriteCloser {
	return &response{request: t.meter.Begin(), model: model, isDocument: strings.Contains(contentType, "json")}
}

// correct adds to the spending that a session reports whatever only the proxy has seen.
func (t *traffic) correct(state backend.State) backend.State {
	state.Unfit = cmp.Or(state.Unfit, t.refusal.Load())
	spending := &state.Spending
	spending.Incomplete = false // no request can have gone unseen

	seen := t.meter.Spent()
	if seen.Tokens.Total() <= spending.Tokens.Total() {
		return state
	}

	spending.Tokens = seen.Tokens
	spending.Unpriced = spending.Unpriced || seen.Unpriced
	if unreported := seen.USD() - spending.ReportedUSD; unreported > meter.RoundingUSD {
		spending.EstimatedUSD = unreported
	}
	return state
}

// meteredSession is a session whose state is corrected by its traffic.
type meteredSession struct {
	backend.Session
	traffic *traffic
}

func (s meteredSession) State() backend.State { return s.traffic.correct(s.Session.State()) }

func (s meteredSession) Stop(grace time.Duration) backend.End {
	end := s.Session.Stop(grace)
	end.State = s.traffic.correct(end.State)
	return end
}

// response reads the usage out of a response as it passes.
type response struct {
	request *meter.Request
	// isDocument is true for one JSON document, and false for a stream of events.
	isDocument bool

	held  []byte
	model string
	bill  model.Bill
}

func (r *response) Write(p []byte) (int, error) {
	for piece := range bytes.Lines(p) {
		if len(r.held) < maxEvent {
			r.held = append(r.held, piece...)
		}
		if !r.isDocument && bytes.HasSuffix(piece, []byte("\n")) {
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

	r.bill.Add(data)
	r.request.Update(meter.Bill{Model: r.model, Tokens: r.bill.Tokens, CostUSD: r.bill.CostUSD})
}

func (r *response) Close() error {
	r.read()
	r.request.End()
	return nil
}
