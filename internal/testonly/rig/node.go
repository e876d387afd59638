package rig

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
)

// onLoopback is loaded ahead of a Node server. Some have no setting for the address that they bind.
const onLoopback = `data:text/javascript,import net from "net"; const listen = net.Server.prototype.listen;` +
	`net.Server.prototype.listen = function (...args) {` +
	`this.once("listening", () => console.log("PORT=" + this.address().port));` +
	`return listen.call(this, 0, "127.0.0.1", args.find(arg => typeof arg == "function")) }`

// NodeServer is an npm package's HTTP server, on a free port of loopback.
type NodeServer struct {
	URL string
	cmd *exec.Cmd
}

// StartNodeServer returns once the script at that path listens.
func StartNodeServer(script string, args ...string) (*NodeServer, error) {
	s := &NodeServer{cmd: exec.Command("node", append([]string{"--import", onLoopback, script}, args...)...)}
	s.cmd.Env = []string{"PATH=" + os.Getenv("PATH")}
	stdout, err := s.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := s.cmd.Start(); err != nil {
		return nil, err
	}

	lines := bufio.NewScanner(stdout)
	for lines.Scan() {
		if port, found := strings.CutPrefix(lines.Text(), "PORT="); found {
			s.URL = "http://127.0.0.1:" + port
			go func() { _, _ = io.Copy(io.Discard, stdout) }()
			return s, nil
		}
	}
	s.Stop()
	return nil, fmt.Errorf("%s ended before it listened", script)
}

// Stop ends it.
func (s *NodeServer) Stop() {
	_ = s.cmd.Process.Kill()
	_ = s.cmd.Wait() // it was killed
}
