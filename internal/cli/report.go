package cli

import (
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/command/report"
)

func (a *app) report() *command {
	since, page := 24*time.Hour, ""
	return &command{
		name: "report", summary: "sum up what was proven, failed and refused", example: "chokepoint report --since 24h --html report.html",
		options: []*option{deadline("since", "how far back (default 24h)", &since), word("html", "FILE", "also write one self-contained page", &page), a.jsonOption()},
		run: func([]string) error {
			r, err := report.Build(a.tolerantHost(), since)
			if err == nil && page != "" {
				err = r.WriteHTML(page)
			}
			if err != nil {
				return err
			}
			out := r.Headline() + "\n"
			for _, rows := range [][][]string{r.RoleTable(), r.ReasonTable()} {
				if len(rows) > 1 {
					out += "\n" + table(rows)
				}
			}
			return a.answer(r, "%s\n%s\n", out, r.BankLine())
		},
	}
}
