package claudecli

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
)

// cache keeps the CLI's answers, which are slow to get.
type cache struct {
	dir      string
	writable bool
	learnt   map[string][]byte
}

func newCache(dir string, writable bool) *cache {
	return &cache{dir: dir, writable: writable, learnt: map[string][]byte{}}
}

// writableDir returns the cache's folder, or "" if nothing may be written.
func (c *cache) writableDir() string {
	if !c.writable {
		return ""
	}
	return c.dir
}

// remember returns the answer cached for key, by this process or another, or else calls learn. The new answer is cached
// only if learn reports it as lasting.
func remember[T any](c *cache, kind, key string, learn func() (answer T, lasting bool, err error)) (T, error) {
	name := fmt.Sprintf("%s-%x.json", kind, sha256.Sum256([]byte(key)))
	path := filepath.Join(c.dir, name)
	data, known := c.learnt[name]
	if !known {
		data, _ = state.Read(path) // only a cache
	}

	var answer T
	if json.Unmarshal(data, &answer) == nil {
		return answer, nil
	}

	answer, lasting, err := learn()
	if err != nil || !lasting {
		return answer, err
	}

	data, _ = json.Marshal(answer) // our own types always encode
	c.learnt[name] = data
	if c.writable {
		// Two writers would write the same, and a torn file counts as a cache miss.
		_ = state.Replace(path, data, state.Buffered)
	}
	return answer, nil
}

// fileVersion returns a string that changes when the file at path does.
func fileVersion(path string) string {
	info, err := os.Stat(path)
	if err != nil {
		return path
	}
	return fmt.Sprint(path, info.Size(), info.ModTime().UnixNano())
}
