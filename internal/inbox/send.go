package inbox

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"syscall"
	"time"
)

// Request is what chokepoint's own commands send. Other clients send a body.
type Request struct {
	Text      string `json:"text,omitempty"`
	Label     string `json:"label,omitempty"`
	Interrupt bool   `json:"interrupt,omitempty"`
	Rename    string `json:"rename,omitempty"`
}

// Send delivers a request to a run's socket.
func Send(path string, req Request) Reply {
	conn, err := net.DialTimeout("unix", path, StallLimit)
	if errors.Is(err, syscall.ENOENT) || errors.Is(err, syscall.ECONNREFUSED) {
		return Refusal(errors.New("no run of that name is listening; see chokepoint ps"))
	}
	if err != nil {
		return Refusal(fmt.Errorf("cannot reach the run: %w; see chokepoint show", err))
	}
	defer conn.Close()

	reply, err := exchange(conn.(*net.UnixConn), req)
	if err != nil {
		return Refusal(fmt.Errorf("the run did not answer: %w; see chokepoint show", err))
	}
	return reply
}

func exchange(conn *net.UnixConn, req Request) (Reply, error) {
	data, _ := json.Marshal(req) // strings always encode
	_ = conn.SetDeadline(time.Now().Add(3 * StallLimit))
	if _, err := conn.Write(append([]byte(requestMark), data...)); err != nil {
		return Reply{}, err
	}
	if err := conn.CloseWrite(); err != nil { // this marks the end of the request
		return Reply{}, err
	}

	var reply Reply
	err := json.NewDecoder(conn).Decode(&reply)
	return reply, err
}
