package delegate

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
)

// Link is a supervisor's connection to its launcher.
type Link struct {
	Order    Order
	conn     net.Conn
	requests *json.Decoder
}

// Accept takes the order from the socket at path, or with none from the
// inherited one.
func Accept(path string) (link *Link, err error) {
	link = &Link{}
	if path != "" {
		link.conn, err = net.Dial("unix", path)
	} else {
		inherited := os.NewFile(socketFD, "launcher")
		if link.conn, err = net.FileConn(inherited); err == nil {
			err = inherited.Close()
		}
	}
	if err == nil {
		link.requests = json.NewDecoder(link.conn)
		err = link.requests.Decode(&link.Order)
	}
	if err != nil {
		return nil, fmt.Errorf("this command is for chokepoint's own use: %w", err)
	}

	link.Order = mapStrings(link.Order, unescapeBytes)
	return link, os.Chdir(link.Order.Dir)
}

// Tell sends a notice, if the launcher is still there.
func (l *Link) Tell(n Notice) { _ = json.NewEncoder(l.conn).Encode(n) }

// Listen returns when the launcher has gone. It calls callOff if that asks for it.
func (l *Link) Listen(callOff func()) {
	var r request
	for l.requests.Decode(&r) == nil {
		if r.CallOff {
			callOff()
		}
	}
}
