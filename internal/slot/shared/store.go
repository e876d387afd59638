package shared

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/gomodule/redigo/redis"
)

const (
	// documentLife outlasts the weekly window.
	documentLife = 8 * 24 * time.Hour
	lockPoll     = 50 * time.Millisecond

	// Both scripts act only if the key still has the value that the caller saw.
	swapScript = `if (redis.call('GET', KEYS[1]) or '') ~= ARGV[1] then return 0 end
redis.call('SET', KEYS[1], ARGV[2], 'PX', ARGV[3]) return 1`
	unlockScript = `if redis.call('GET', KEYS[1]) == ARGV[1] then redis.call('DEL', KEYS[1]) end return 1`
)

// Read implements preflight.Store.
func (c *Client) Read(key string) ([]byte, error) {
	reply, err := c.do(context.Background(), "GET", c.key(key))
	data, _ := reply.([]byte)
	return data, err
}

// Update implements preflight.Store. Each retry means that another caller's
// update went through, so all of them finish.
func (c *Client) Update(key string, change func(old []byte) ([]byte, error)) error {
	for {
		old, err := c.Read(key)
		if err != nil {
			return err
		}
		data, err := change(old)
		if err != nil || data == nil {
			return err
		}

		swapped, err := c.swap(context.Background(), key, old, data, documentLife)
		if swapped || err != nil {
			return err
		}
	}
}

// swap sets key to data if it still holds old. An empty old stands for a missing key.
func (c *Client) swap(ctx context.Context, key string, old, data []byte, life time.Duration) (bool, error) {
	return redis.Bool(c.do(ctx, "EVAL", swapScript, 1, c.key(key), old, data, life.Milliseconds()))
}

// Lock implements preflight.Store. The lock of a host that dies lapses with a lease.
func (c *Client) Lock(ctx context.Context, key string) (release func(), err error) {
	token := []byte(rand.Text())
	for {
		taken, err := c.swap(ctx, key, nil, token, c.Lease)
		if err != nil {
			return nil, err
		}
		if taken {
			break
		}
		time.Sleep(lockPoll)
	}

	held, stop := context.WithCancel(context.Background())
	go c.renewLock(held, key, token)

	release = func() {
		stop()
		_, _ = c.do(context.Background(), "EVAL", unlockScript, 1, c.key(key), token) // or it lapses
	}
	return release, nil
}

// renewLock keeps a lock from lapsing until ctx ends.
func (c *Client) renewLock(ctx context.Context, key string, token []byte) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(c.Lease / leaseParts):
			_, _ = c.swap(ctx, key, token, token, c.Lease) // at worst a second probe runs
		}
	}
}
