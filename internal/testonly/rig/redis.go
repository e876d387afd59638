package rig

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/gomodule/redigo/redis"
)

// RedisPassword is the password of every test server.
const RedisPassword = "redis-pass-0042"

// Redis is a server of our own on loopback.
type Redis struct {
	URL     string
	Address string
	cmd     *exec.Cmd
}

// StartRedis returns once the server has been up for settle, as it must have
// been for a lease before it admits anyone.
func StartRedis(settle time.Duration) (*Redis, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	address := listener.Addr().String()
	if err := listener.Close(); err != nil { // it only served to find a free port
		return nil, err
	}

	r := &Redis{
		URL:     "redis://:" + RedisPassword + "@" + address + "/0",
		Address: address,
	}
	return r, r.Start(settle)
}

// Start brings the server up empty, on the same port.
func (r *Redis) Start(settle time.Duration) error {
	_, port, _ := net.SplitHostPort(r.Address)
	r.cmd = exec.Command("redis-server",
		"--bind", "127.0.0.1", "--port", port, "--save", "", "--requirepass", RedisPassword)
	r.cmd.Dir = os.TempDir()
	if err := r.cmd.Start(); err != nil {
		return err
	}

	deadline := time.Now().Add(settle + 30*time.Second)
	for time.Now().Before(deadline) {
		if r.hasSettled(settle) {
			return nil
		}
		time.Sleep(20 * time.Millisecond)
	}
	return errors.New("redis-server did not come up")
}

// hasSettled reports whether the server answers, and by its own count has been up for settle.
func (r *Redis) hasSettled(settle time.Duration) bool {
	info, err := redis.String(r.Do("INFO", "server"))
	if err != nil {
		return false
	}

	_, uptime, _ := strings.Cut(info, "uptime_in_seconds:")
	var seconds int
	if _, err := fmt.Sscan(uptime, &seconds); err != nil {
		return false
	}
	return settle == 0 || time.Duration(seconds)*time.Second > settle
}

// Do runs one command.
func (r *Redis) Do(command string, args ...any) (any, error) {
	conn, err := redis.DialURL(r.URL)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	return conn.Do(command, args...)
}

// Signal is for pausing and resuming the server.
func (r *Redis) Signal(sig os.Signal) error { return r.cmd.Process.Signal(sig) }

// Stop kills the server.
func (r *Redis) Stop() {
	_ = r.cmd.Process.Kill()
	_ = r.cmd.Wait()
}
