package tool

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/backend/builtin/guard"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
	"github.com/chokepoint-cli/chokepoint/internal/runs/inbox"
	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
)

type emailArgs struct {
	Address string `json:"address"`
	Subject string `json:"subject"`
	Message string `json:"message"`
}

// email is LingTai's name. It is no internet mail.
func (w *Workshop) email() Tool {
	parameters := []Parameter{
		{Name: "address", Required: true, Type: String, Description: "The other run's name"},
		{Name: "subject", Type: String},
		{Name: "message", Required: true, Type: String},
	}
	const description = "Send a message to another run on this machine. It gets it between its turns."

	return New(guard.Email, description, parameters, func(args emailArgs) (Action, error) {
		if err := registry.CheckName(args.Address); err != nil {
			return Action{}, errors.New("address must be the name of a run")
		}
		if args.Address == w.Env.Get(envvar.RunName) {
			return Action{}, errors.New("address is this run's own name")
		}

		run := func(_ context.Context, _ string, out *Output) error { return w.send(args, out) }
		return Action{Access: guard.Access{To: args.Address}, Run: run}, nil
	})
}

func (w *Workshop) send(args emailArgs, out *Output) error {
	socket, err := inbox.SocketPath(state.Locate(w.Env), args.Address)
	if err != nil {
		return err
	}

	reply := inbox.Send(socket, inbox.Request{
		Text:  strings.TrimSpace(args.Subject + "\n" + args.Message),
		Label: cmp.Or(w.Env.Get(envvar.RunName), guard.Email),
	})
	if !reply.OK {
		return errors.New(reply.Error)
	}
	out.Printf("The message is %s.", reply.Delivery)
	return nil
}
