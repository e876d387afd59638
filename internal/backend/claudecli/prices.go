package claudecli

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"

	"github.com/chokepoint-cli/chokepoint/internal/backend"
	"github.com/chokepoint-cli/chokepoint/internal/backend/claudecli/cliargs"
	"github.com/chokepoint-cli/chokepoint/internal/backend/stream"
	"github.com/chokepoint-cli/chokepoint/internal/claude"
	"github.com/chokepoint-cli/chokepoint/internal/claude/settings"
	"github.com/chokepoint-cli/chokepoint/internal/job"
	"github.com/chokepoint-cli/chokepoint/internal/meter"
)

// The CLI takes prices from a host that manages its provider, by --managed-settings. It then keeps
// --max-budget-usd by them, which nothing outside could do: it reports a reply's output only at the turn's end.

// priceRow is a row of the CLI's modelPricing.overrides. It has the fields of [meter.Rates].
type priceRow struct {
	Input      float64 `json:"input"`
	Output     float64 `json:"output"`
	CacheRead  float64 `json:"cacheRead"`
	CacheWrite float64 `json:"cacheWrite"`
}

// takeTariff gives the agent its prices, and returns the model that the run starts on, or "" for the default.
func (a *agent) takeTariff(ctx context.Context) (model string, warnings []string) {
	r := a.route
	a.tariff = backend.TariffOf(a.job, r.Lane)
	a.tariff.HasListPrices = true
	a.tariff.MustBind = a.tariff.MustBind && !r.Lane.IsAnthropic() // the CLI knows each of Anthropic's models
	model = claude.Resolve(cmp.Or(a.job.Model, a.overlay.model()), r.Env)

	var remarks job.Remarks
	backend.NoteOtherModel(a.tariff, model, &remarks)
	if !r.takesPrices() {
		return model, remarks.Notes
	}

	models := append(claude.ModelsIn(r.Env), claude.ModelsIn(a.overlay.Env)...)
	models = append(models, model, a.job.FallbackModel)
	if a.tariff.Own != nil && a.tariff.Model == "" {
		models = append(models, r.offeredModels(ctx)...)
	}
	a.prices = priceSettings(a.tariff, models)
	return model, remarks.Notes
}

// takesPrices is false if the CLI signs in by itself, to a subscription or a cloud.
func (r *Route) takesPrices() bool { return r.Env[claude.ManagedByHost] != "" }

// priceSettings returns the managed settings with the prices that the CLI cannot know, or "".
func priceSettings(tariff meter.Tariff, models []string) string {
	rows := map[string]priceRow{}
	for _, model := range models {
		rates, source := tariff.RatesOf(model)
		if (source == meter.Configured || source == meter.Assumed) && !claude.IsAlias(model) {
			rows[claude.ModelID(model)] = priceRow(rates)
		}
	}
	if len(rows) == 0 {
		return ""
	}

	overrides, _ := json.Marshal(rows) // the config's numbers are finite
	return `{"modelPricing":{"overrides":` + string(overrides) + `}}`
}

// offeredModels asks the CLI which models its aliases stand for, since a price must name its model. That
// costs no model call. Without an answer, the run is still booked at the lane's price.
func (r *Route) offeredModels(ctx context.Context) []string {
	if r.build.Version == "" { // a fake might start its real work
		return nil
	}

	key := strings.Join(append(claude.ModelsIn(r.Env), fileVersion(r.build.Program), r.build.Version), " ")
	models, _ := remember(r.cli.cache, "models", key, func() (models []string, lasting bool, err error) {
		pins := r.newOverlay(settings.New(), "")
		pins.pinRoute()
		q := question{settings: pins.Settings, args: cliargs.ValidateArgs, input: stream.ControlLine("models", stream.Initialize)}
		_, err = r.ask(ctx, q, func(e *stream.Event) {
			for _, offered := range e.Response.Body.Models {
				models = append(models, offered.ID)
			}
		})
		return models, len(models) > 0, err
	})
	return models
}
