package inbox

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
)

// Gateway forwards POST /callback/NAME to that run's socket.
type Gateway struct {
	Tokens Tokens
	// Socket returns the path on which the named run listens.
	Socket func(name string) (string, error)

	accepted, refused, unauthorized atomic.Int64
}

// Counters are a gateway's totals since it started.
type Counters struct {
	Accepted     int64 `json:"accepted"`
	Refused      int64 `json:"refused"`
	Unauthorized int64 `json:"unauthorized"`
}

// Counters returns the totals.
func (g *Gateway) Counters() Counters {
	return Counters{
		Accepted:     g.accepted.Load(),
		Refused:      g.refused.Load(),
		Unauthorized: g.unauthorized.Load(),
	}
}

func (g *Gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	status, reply := g.forward(r)
	switch {
	case reply.OK:
		g.accepted.Add(1)
	case status == http.StatusUnauthorized:
		g.unauthorized.Add(1)
	default:
		g.refused.Add(1)
	}

	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(reply) // the sender may have gone
}

// forward returns the HTTP status and the reply. Once the token is accepted the
// status is 200, and only the reply tells of a refusal.
func (g *Gateway) forward(r *http.Request) (int, Reply) {
	name, ok := strings.CutPrefix(strings.TrimSuffix(r.URL.Path, "/"), "/callback/")
	switch {
	case !ok:
		return http.StatusNotFound, Refusal(errors.New("path must be /callback/<nick>"))
	case r.Method != http.MethodPost:
		return http.StatusMethodNotAllowed, Refusal(errors.New("use POST"))
	case !g.Tokens.Valid(name, r.Header.Get("X-Api-Token")):
		return http.StatusUnauthorized, Refusal(errors.New("unauthorized"))
	}

	body, err := io.ReadAll(io.LimitReader(r.Body, MaxBody+1))
	if err != nil {
		return http.StatusOK, Refusal(errors.New("the body did not arrive whole within " + StallLimit.String()))
	}
	if len(body) > MaxBody {
		return http.StatusOK, Refusal(ErrTooLarge)
	}

	// Only text and label cross over: HTTP can neither interrupt nor rename.
	var req Request
	req.Text, req.Label = Unwrap(body)
	if query := r.URL.Query(); query.Has("label") {
		req.Label = query.Get("label")
	}

	socket, err := g.Socket(name)
	if err != nil {
		return http.StatusOK, Refusal(err)
	}
	return http.StatusOK, Send(socket, req)
}
