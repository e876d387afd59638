package loop

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"runtime/debug"
	"syscall"

	"github.com/chokepoint-cli/chokepoint/internal/backend/stream"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/sandbox"
)

// errInterrupted ends a turn, and not the run.
var errInterrupted = errors.New("the user interrupted")

// Main is the whole process. It returns when stdin is closed or ctx ends.
func Main(ctx context.Context, env envvar.Env, stdin io.Reader, stdout io.Writer) error {
	if sandbox.Inside() { // outside a sandbox, the seam guard must read our environment
		sandbox.Seal()
	}
	debug.SetGCPercent(25) // many loops run at once and mostly wait, so memory matters more than CPU
	syscall.CloseOnExec(slotFD)
	syscall.CloseOnExec(deskFD)
	return run(ctx, env, stdin, stdout, os.NewFile(deskFD, "the supervisor"))
}

func run(ctx context.Context, env envvar.Env, stdin io.Reader, stdout io.Writer, link io.ReadWriter) error {
	input := json.NewDecoder(stdin)
	var order Order
	if err := input.Decode(&order); err != nil || order.SessionID == "" {
		return errors.New("this command is for chokepoint itself; use claude-headless --backend builtin")
	}

	a := newAgent(&order, env, stdout, newDesk(link))
	messages := make(chan message, 1)
	go a.listen(ctx, input, messages)

	servers := a.toolbox.StartServers(ctx, order.Servers)
	defer servers.Close()
	if err := a.takeTools(servers); err != nil {
		a.report.began("")
		a.report.result("", 0, err)
		return nil
	}

	for {
		select {
		case <-ctx.Done():
			return nil
		case m, open := <-messages:
			if !open {
				return nil
			}
			a.answer(m)
			m.interrupt(nil)
		}
	}
}

// message is a prompt from the user, or a batch of callbacks. An interrupt cancels ctx.
type message struct {
	id, text  string
	ctx       context.Context
	interrupt context.CancelCauseFunc
}

func newMessage(ctx context.Context, in stream.Input) message {
	ctx, interrupt := context.WithCancelCause(ctx)
	return message{id: in.UUID, text: in.Message.Content, ctx: ctx, interrupt: interrupt}
}

// listen reads stdin to its end. The supervisor sends a message only once the last is answered.
func (a *agent) listen(ctx context.Context, input *json.Decoder, messages chan<- message) {
	defer close(messages)
	interrupt := func(error) {}

	for {
		var in stream.Input
		if err := input.Decode(&in); err != nil {
			return
		}

		if in.Request.Subtype == stream.Interrupt {
			interrupt(errInterrupted)
			a.report.acknowledge(in.RequestID)
			continue
		}
		m := newMessage(ctx, in)
		interrupt = m.interrupt
		messages <- m
	}
}
