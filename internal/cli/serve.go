package cli

import (
	"cmp"
	"errors"

	"github.com/urfave/cli/v2"

	"github.com/chokepoint-cli/chokepoint/internal/command/serve"
)

func serveCommand(a *app) *cli.Command {
	options := serve.Options{Bind: "127.0.0.1:8585"}
	var statusOnly bool
	return &cli.Command{
		Name:      "serve",
		Usage:     "take callbacks over HTTP: POST /callback/NICK with X-Api-Token",
		UsageText: "chokepoint serve --bind 127.0.0.1:8585",
		Flags: []cli.Flag{
			word("bind", "ADDRESS", "where to listen (default 127.0.0.1:8585)", &options.Bind),
			toggle("allow-remote", "permit an address that is not loopback; it needs TLS too", &options.AllowRemote),
			word("tls-cert", "FILE", "serve HTTPS with this certificate", &options.CertFile),
			word("tls-key", "FILE", "and this key", &options.KeyFile),
			toggle("status", "tell whether a server listens, and its counters", &statusOnly),
			jsonOption(a),
		},
		Action: func(*cli.Context) error {
			if statusOnly {
				return printServerStatus(a)
			}

			config, err := a.guardedConfig()
			if err != nil {
				return err
			}
			return serve.Run(a.Interruptible(), config, options, func(url string) { a.Say("listening on " + url) })
		},
	}
}

func printServerStatus(a *app) error {
	s := serve.AskStatus(a.dirs())
	if !s.Listening {
		return cmp.Or(a.Answer(s, ""), errors.New("nothing is listening; start chokepoint serve"))
	}
	return a.Answer(s, "listening on %s (pid %d) since %s\naccepted=%d refused=%d unauthorized=%d\n",
		s.URL, s.PID, s.Since, s.Accepted, s.Refused, s.Unauthorized)
}
