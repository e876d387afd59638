package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/cli/console"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/internal/text/secret"
)

// isGiven reports whether the command line has a flag of a run.
func (d *dispatch) isGiven(flag string) bool {
	return slices.ContainsFunc(d.options, func(o *option) bool { return o.name == flag && o.IsSet() })
}

// takeProject gives the request the defaults that the config has for its repository.
func (d *dispatch) takeProject() {
	config, _ := d.config() // the pipeline refuses a broken config
	isDecided := func(flag string) bool { return d.isGiven(flag) || flag == "prompt-file" && d.request.Prompt != "" }
	d.request = config.WithProject(d.request, cmp.Or(d.request.Cwd, d.request.Worktree, "."), isDecided).WithoutUnfit()
}

// optionSource is an option of a dry run, with where its value came from.
type optionSource struct {
	Option string `json:"option"`
	Value  string `json:"value"`
	Source string `json:"source"`
}

// sourcesOf lists the options that a request has. taskGives may be nil.
func (d *dispatch) sourcesOf(req job.Request, secrets secret.Set, taskGives func(flag string) bool) (sources []optionSource) {
	secrets.AddGiven(req.Env)
	for i := range job.Options {
		o := &job.Options[i]
		source := req.Defaults[o.Flag]
		switch {
		case taskGives != nil && taskGives(o.Flag):
			source = "task"
		case d.isGiven(o.Flag):
			source = "flag"
		}

		if o.Given(&req) && source != "" {
			sources = append(sources, optionSource{Option: o.Flag, Value: secrets.Line(spell(o, &req), job.MaxLabel), Source: source})
		}
	}
	return sources
}

// spell writes an option's value. It leaves out what may hold a secret that we do not know.
func spell(o *job.Option, req *job.Request) string {
	texts := o.Texts(req)
	switch field := o.In(req).(type) {
	case *map[string]string:
		return strings.Join(envvar.Env(*field).Names(), " ")
	case *bool:
		return fmt.Sprint(*field)
	case **bool:
		return fmt.Sprint(**field)
	case *int:
		return fmt.Sprint(*field)
	case *float64:
		return fmt.Sprint(*field)
	case *time.Duration:
		return text.Span(*field)
	}

	isSecret := func(value string) bool {
		return o.Path == job.Document && job.IsInline(value) || o.Secret && secret.InCommand(value)
	}
	if slices.ContainsFunc(texts, isSecret) {
		return "(not shown)"
	}
	return text.Quote(texts...)
}

func sourceTable(sources []optionSource) string {
	var rows [][]string
	for _, s := range sources {
		rows = append(rows, []string{"--" + s.Option, s.Source, s.Value})
	}
	return console.Table(rows)
}
