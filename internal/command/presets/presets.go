// Package presets lists the built-in backend's presets, in the shape of LingTai's listing.
package presets

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/backend/builtin"
	"github.com/chokepoint-cli/chokepoint/internal/config"
	"github.com/chokepoint-cli/chokepoint/internal/policy"
	"github.com/chokepoint-cli/chokepoint/internal/policy/preset"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/text/secret"
	"github.com/chokepoint-cli/chokepoint/lane"
)

// maxProbes is how many endpoints are tried at once.
const maxProbes = 32

// Listing is the whole answer.
type Listing struct {
	Status string `json:"status"`
	// Active is the path of dispatch.preset, or nil.
	Active    *string `json:"active"`
	Available []Entry `json:"available"`
}

// Entry is one preset. Its Name is its path.
type Entry struct {
	Name        string      `json:"name"`
	Description config.Tree `json:"description"`
	LLM         struct {
		Provider string `json:"provider"`
		Model    string `json:"model"`
	} `json:"llm"`
	Capabilities config.Tree  `json:"capabilities"`
	Connectivity Connectivity `json:"connectivity"`

	ShortName string `json:"-"`
	Summary   string `json:"-"`
	Tier      string `json:"-"`
}

// Connectivity is whether a run could start now.
type Connectivity struct {
	Status    string      `json:"status"`
	CheckedAt state.Stamp `json:"checked_at"`
	LatencyMS *int64      `json:"latency_ms"`
	Error     *string     `json:"error"`
}

// The values of a Status.
const (
	ok            = "ok"
	noCredentials = "no_credentials"
	unreachable   = "unreachable"
)

// List leaves out a file that cannot be loaded, with a warning.
func List(ctx context.Context, c *policy.Config, warn func(string)) (Listing, error) {
	listing := Listing{Status: ok, Available: []Entry{}}
	paths, err := c.PresetFiles()
	if err != nil {
		return listing, err
	}

	if name := c.Dispatch.Preset; name != "" {
		if path, err := c.FindPreset(name); err != nil {
			warn("dispatch.preset: " + err.Error())
		} else {
			listing.Active = &path
		}
	}

	var loaded []*preset.Preset
	for _, path := range paths {
		p, err := c.Preset(path)
		if err != nil {
			warn(err.Error())
			continue
		}
		loaded = append(loaded, p)
		listing.Available = append(listing.Available, describe(p))
	}

	var probing sync.WaitGroup
	turns := make(chan struct{}, maxProbes)
	for i, p := range loaded {
		turns <- struct{}{}
		probing.Go(func() {
			listing.Available[i].Connectivity = probe(ctx, p.Lane)
			<-turns
		})
	}
	probing.Wait()
	return listing, nil
}

func describe(p *preset.Preset) Entry {
	e := Entry{
		Name:         p.Path,
		Description:  p.Description,
		Capabilities: withoutSecrets(p.Capabilities),
		ShortName:    strings.TrimSuffix(filepath.Base(p.Path), filepath.Ext(p.Path)),
		Summary:      p.Summary,
		Tier:         p.Tier,
	}
	e.LLM.Provider = p.Provider
	e.LLM.Model = p.Lane.Model
	return e
}

// withoutSecrets is needed since a capability of LingTai's may have a key of its own.
func withoutSecrets(tree config.Tree) config.Tree {
	shown := config.Tree{}
	for key, value := range tree {
		inner, isTable := value.(config.Tree)
		_, isText := value.(string)
		switch {
		case isTable:
			shown[key] = withoutSecrets(inner)
		case isText && secret.Named(key) && !strings.HasSuffix(key, "_env"):
			shown[key] = "<redacted>"
		default:
			shown[key] = value
		}
	}
	return shown
}

func probe(ctx context.Context, l *lane.Lane) Connectivity {
	c := Connectivity{Status: unreachable, CheckedAt: state.Now()}
	if err := l.Usable(); err != nil {
		if l.KeyEnv != "" && l.Key() == "" {
			c.Status = noCredentials
		}
		c.Error = new(errors.Unwrap(err).Error())
		return c
	}

	began := time.Now()
	if err := builtin.Reach(ctx, l); err != nil {
		c.Error = new(err.Error())
		return c
	}
	c.Status = ok
	c.LatencyMS = new(time.Since(began).Milliseconds())
	return c
}
