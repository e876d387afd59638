package cli

import (
	"context"
	"strings"
	"sync"
	"syscall"

	"github.com/chokepoint-cli/chokepoint/chokepoint"
	"github.com/chokepoint-cli/chokepoint/internal/command/delegate"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
)

// terminalVariables describe the terminal that a supervisor finds itself in.
var terminalVariables = []string{"TERM", "COLORTERM", "TERM_PROGRAM", "TMUX", "TMUX_PANE"}

// supervise is the process that a launcher delegates to.
func (a *app) supervise() *command {
	var detached bool
	return &command{
		name: "supervise", summary: "supervise a run for another chokepoint", args: "[SOCKET]", most: 1, hidden: true, example: "chokepoint batch night.toml",
		options: []*option{toggle("detached", "outlive the launcher", &detached)},
		run: func(args []string) error {
			socket := strings.Join(args, "")
			link, err := delegate.Accept(socket)
			if err != nil {
				return err
			}
			env := envvar.Parse(link.Order.Environ)
			for _, name := range terminalVariables {
				if delete(env, name); a.env[name] != "" {
					env[name] = a.env[name]
				}
			}
			a.env, a.Environ = env, env.List()
			a.relay = func(warning string) { link.Tell(delegate.Notice{Warning: warning}) }
			ctx, hangUp := context.WithCancelCause(a.interruptible())
			defer hangUp(nil)
			launched := make(chan struct{})
			d := a.dispatcher()
			d.Outputs = link.Order.Outputs
			callOff := make(chan struct{})
			d.CallOff = callOff
			d.OnLaunch = func(l chokepoint.Launch) {
				close(launched)
				link.Tell(delegate.Notice{Launch: &l})
			}
			go func() {
				link.Listen(sync.OnceFunc(func() { close(callOff) }))
				select {
				case <-launched:
					if detached {
						return
					}
				default:
				}
				hangUp(fault.Interrupted(syscall.SIGHUP))
			}()
			outcome := a.carryOut(ctx, d, &job{Request: link.Order.Request, metricsDir: link.Order.MetricsDir})
			link.Tell(delegate.Notice{Outcome: &outcome})
			return nil
		},
	}
}
