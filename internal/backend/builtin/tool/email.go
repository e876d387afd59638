package tool

import (
	"context"
	"errors"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/backend/builtin/guard"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/registry"
)

type emailArgs struct {
	Address string `json:"address"`
	Subject string `json:"subject"`
	Message string `json:"message"`
}

// email returns the tool that sends a message to another run. The name is LingTai's: this is not internet mail.
func (w *Toolbox) email() Tool {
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

		message := strings.TrimSpace(args.Subject + "\n" + args.Message)
		if message == "" {
			return Action{}, errors.New("message is empty")
		}

		run := func(_ context.Context, _ string, out *Output) error {
			delivery, err := w.Send(args.Address, message)
			if err == nil {
				out.Printf("The message is %s.", delivery)
			}
			return err
		}
		return Action{Access: guard.Access{To: args.Address}, Run: run}, nil
	})
}
