package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli/stream"
	"github.com/chokepoint-cli/chokepoint/internal/config/envvar"
	"github.com/chokepoint-cli/chokepoint/internal/fault"
	"github.com/chokepoint-cli/chokepoint/internal/host"
	"github.com/chokepoint-cli/chokepoint/internal/text"
	"github.com/chokepoint-cli/chokepoint/lane"
	"github.com/chokepoint-cli/chokepoint/preflight"
)

type bankAnswer struct {
	preflight.Report
	Lane  string      `json:"lane,omitempty"`
	Fleet *host.Fleet `json:"fleet,omitempty"`
}

func (a *app) bank() *command {
	var laneName, profile, model string
	return &command{
		name: "bank-preflight", summary: "say in one word whether we may spend",
		about:   "It prints PROCEED, SKIPPED-BANK, SKIPPED-FLEET, BANK-STALE or BANK-UNKNOWN, and exits 0.\nA missing or stale reading is refreshed with one minimal turn.",
		example: `[ "$(bank-preflight)" = PROCEED ] && ./nightly.sh`,
		options: []*option{
			word("lane", "LANE", "whose bank (default CADENCE_BANK_LANE, LEG_LANE, HIMMEL_CLAUDE_LANE, else native)", &laneName),
			word("profile", "DIR", "use the login in this CLAUDE_CONFIG_DIR", &profile),
			word("model", "MODEL", "also apply the limits that this model has to itself", &model), a.jsonOption(),
		},
		subs: []*command{a.bankStatusLine()},
		run: func([]string) error {
			h, err := a.guardedHost()
			if h == nil {
				return err
			}
			ctx := a.interruptible()
			answer := bankAnswer{}
			if err != nil {
				answer.Report = preflight.Unusable(err)
			} else {
				answer = a.askBank(ctx, h, cmp.Or(laneName, a.env.Get(envvar.BankLane)), profile, model)
			}
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			line := h.LogVerdict(answer.Report, "")
			if answer.FiveHour != nil || answer.SevenDay != nil {
				a.say(fmt.Sprintf("leg=%s five_hour=%s seven_day=%s age=%ss", line.Leg, answer.FiveHour, answer.SevenDay, cmp.Or(line.Age, "?")))
			}
			a.say(answer.Detail)
			return a.answer(answer, "%s\n", answer.Verdict)
		},
	}
}

func (a *app) askBank(ctx context.Context, h *host.Host, laneName, profile, model string) (answer bankAnswer) {
	launching, leg := a.env.Get(envvar.BankLaunch) == "1", a.env.Get(envvar.BankLeg)
	fleet, err := h.Fleet(ctx, profile, launching)
	if err == nil {
		answer.Fleet = fleet
		a.say(fleet.String())
	} else {
		a.say(fmt.Sprintf("FLEET ?/%d", fleet.Cap))
		if fault.From(err, fault.Cap).Transient && !launching { // the bank is on the same server
			return bankAnswer{Report: preflight.Unusable(err)}
		} else if !launching || fleet.Overridden() {
			a.warn(err.Error())
			err = nil
		}
	}
	if launching && err == nil {
		err = h.Reserve(ctx, fleet, leg)
	}
	if err != nil {
		e := fault.From(err, fault.Cap)
		answer.Report = preflight.Report{Verdict: preflight.SkippedFleet, Detail: e.Message, Reason: string(e.Reason)}
		return answer
	}
	if route, err := h.Route(laneName, profile); err != nil {
		answer.Report = preflight.Unusable(err)
	} else {
		bank := h.BankOf(route, cmp.Or(model, route.Model()), host.MayProbe)
		answer.Lane = route.Name
		answer.Report = bank.Check(ctx)
		if daily, ok := bank.(*preflight.Daily); ok && answer.Verdict == preflight.SkippedBank && h.Attainable(daily) > 0 {
			answer.Report = daily.OnlyHeld()
		}
	}
	if launching && answer.Verdict != preflight.Proceed {
		h.Unreserve(leg)
	}
	return answer
}

func (a *app) bankStatusLine() *command {
	return &command{
		name: "statusline", summary: "feed the bank from Claude Code's status-line JSON, and print a usage line", args: "< JSON",
		example: `in ~/.claude/settings.json:  "statusLine": {"type": "command", "command": "bank-preflight statusline"}`,
		run: func([]string) error {
			var line stream.StatusLine
			data, err := text.Read(context.Background(), a.Stdin, text.MiB)
			if err == nil {
				err = json.Unmarshal(data, &line)
			}
			status := host.Status(line)
			var shown []string
			for i, w := range []*preflight.Window{status.FiveHour, status.SevenDay} {
				if w != nil {
					shown = append(shown, fmt.Sprintf("%s %.0f%%", []string{"5h", "7d"}[i], w.Percent))
				}
			}
			if len(shown) > 0 {
				err = a.feedBank(status)
			}
			if err != nil { // a status line must not fail
				a.warn("the bank was not fed: " + err.Error())
			}
			return a.printf("%s\n", cmp.Or(strings.Join(shown, " · "), "usage n/a"))
		},
	}
}

func (a *app) feedBank(status preflight.Status) error {
	h, err := a.host()
	if err != nil {
		return err
	}
	route, err := h.Route(lane.Native, "")
	if err != nil {
		return err
	}
	bank, err := h.Subscription(route, "", host.NoProbe)
	if err != nil {
		return err
	}
	return bank.Notice(status)
}
