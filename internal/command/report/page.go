package report

import (
	"bytes"
	"cmp"
	_ "embed"
	"fmt"
	"html/template"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/chokepoint-cli/chokepoint/internal/sys/state"
	"github.com/chokepoint-cli/chokepoint/internal/text"
)

//go:embed page.html
var pageSource string

// The charts' geometry, in SVG units, and how much a page shows.
const (
	plotLeft, plotWidth = 130.0, 850.0
	trackHeight         = 11.0
	bandGap             = 12.0
	leastBar            = 3.0
	maxTracks           = 8
	bankHeight          = 160.0
	maxBars             = 3000
	maxFailures         = 200
)

type bar struct {
	X, Y, Width    float64
	Outcome, Title string
}

type label struct {
	At   float64
	Text string
}

type page struct {
	*Digest
	Bars               []bar
	Bands, Ticks       []label
	Height, ThresholdY float64
	FivePath, WeekPath string
	Failures           []dispatch
	Omitted, Undrawn   int
}

// WriteHTML writes the report as one page that needs no other file.
func (r *Digest) WriteHTML(path string) error {
	t, err := template.New("page").Funcs(template.FuncMap{
		"n":     func(v float64) string { return fmt.Sprintf("%.1f", v) },
		"when":  func(t time.Time) string { return t.Local().Format("Jan 2 15:04 MST") },
		"plain": func(s any) string { return text.Line(fmt.Sprint(s), 500) },
	}).Parse(pageSource)
	if err != nil {
		return err
	}

	var out bytes.Buffer
	if err := t.Execute(&out, newPage(r)); err != nil {
		return err
	}
	return os.WriteFile(path, out.Bytes(), state.FileMode)
}

func newPage(r *Digest) page {
	p := page{Digest: r, ThresholdY: bankY(min(r.Threshold, 100))}
	p.layOut()
	p.markTime()
	p.FivePath = p.path(r.FiveHour)
	p.WeekPath = p.path(r.SevenDay)

	for _, d := range slices.Backward(r.dispatches) {
		if d.Outcome == Failed && len(p.Failures) < maxFailures {
			p.Failures = append(p.Failures, d)
		}
	}
	p.Omitted = r.Failed - len(p.Failures)
	return p
}

// x is the place of a time on the axis.
func (p *page) x(t time.Time) float64 {
	fraction := t.Sub(p.Since).Seconds() / p.Until.Sub(p.Since).Seconds()
	return plotLeft + plotWidth*min(1, max(0, fraction))
}

// Chart is the timeline's height with its axis.
func (p page) Chart() float64 { return p.Height + 2*bandGap }

func bankY(percent float64) float64 { return bankHeight * (1 - percent/100) }

// layOut gives each role a band.
func (p *page) layOut() {
	p.Undrawn = max(0, len(p.dispatches)-maxBars)
	byRole := map[string][]dispatch{}
	for _, d := range p.dispatches[p.Undrawn:] {
		byRole[d.Role] = append(byRole[d.Role], d)
	}

	for _, role := range p.Roles {
		if dispatches := byRole[role.Role]; len(dispatches) > 0 {
			p.addBand(role.Role, dispatches)
		}
	}
}

// addBand puts overlapping runs on separate tracks, as far as there are any.
func (p *page) addBand(role string, dispatches []dispatch) {
	var ends []float64 // of the last bar on each track
	for _, d := range dispatches {
		b := bar{
			X:       p.x(d.Start),
			Width:   max(leastBar, p.x(d.End)-p.x(d.Start)),
			Outcome: d.Outcome,
			Title: strings.Join([]string{
				cmp.Or(d.Name, d.ID), d.Outcome, string(d.Reason), text.Span(d.End.Sub(d.Start)), d.Hint,
			}, " "),
		}

		track := slices.IndexFunc(ends, func(end float64) bool { return end < b.X })
		switch {
		case track >= 0:
		case len(ends) < maxTracks:
			track = len(ends)
			ends = append(ends, 0)
		default:
			track = slices.Index(ends, slices.Min(ends))
		}

		ends[track] = b.X + b.Width
		b.Y = p.Height + float64(track)*trackHeight
		p.Bars = append(p.Bars, b)
	}

	p.Bands = append(p.Bands, label{p.Height, text.Line(cmp.Or(role, "no role"), 18)})
	p.Height += float64(len(ends))*trackHeight + bandGap
}

func (p *page) markTime() {
	const maxTicks = 9
	period := p.Until.Sub(p.Since)
	step := time.Minute
	for _, minutes := range []time.Duration{5, 15, 30, 60, 180, 360, 1440, 7 * 1440, 30 * 1440, 365 * 1440} {
		if period/step > maxTicks {
			step = minutes * time.Minute
		}
	}

	layout := "15:04"
	if step >= 24*time.Hour {
		layout = "Jan 2"
	}

	// Ticks fall on round times of the reader's zone.
	_, offset := p.Until.Local().Zone()
	zone := time.Duration(offset) * time.Second
	for t := p.Since.Add(zone).Truncate(step).Add(step - zone); t.Before(p.Until); t = t.Add(step) {
		p.Ticks = append(p.Ticks, label{p.x(t), t.Local().Format(layout)})
	}
}

// path draws a window as steps, with at most one to each unit of width.
func (p *page) path(u *Use) string {
	if u == nil {
		return ""
	}

	var b strings.Builder
	last := p.x(u.samples[0].at)
	peak := 0.0
	fmt.Fprintf(&b, "M%.1f %.1f", last, bankY(u.First))
	for i, s := range u.samples {
		peak = max(peak, s.percent)
		if p.x(s.at) >= last+1 || i == len(u.samples)-1 {
			last = p.x(s.at)
			fmt.Fprintf(&b, "H%.1fV%.1f", last, bankY(peak))
			peak = 0
		}
	}
	return b.String() + "h2"
}
