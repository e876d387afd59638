package announce

import "testing"

func TestTextCannotCommandTheRunner(t *testing.T) {
	step := GitHub{Active: true}
	for given, want := range map[string]string{
		"a::b":               "a::b",
		"x\n  ::add-mask::y": "x\n  : :add-mask::y",
		"x\r::error::y":      "x\n: :error::y",
		"x ##[error]":        "x ## [error]",
	} {
		if got := step.Defuse(given); got != want {
			t.Errorf("%q: got %q, want %q", given, got, want)
		}
	}

	if got, want := Annotation("1%\n::x", "title", "a,b:c"), "::error title=a%2Cb%3Ac::1%25%0A::x\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestARoleStaysALabel(t *testing.T) {
	file := textfile{role: "a\"} 1\nb\\"}
	file.sample("m", "", 2)
	if got, want := file.String(), `m{role="a\"} 1\nb\\"} 2`+"\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
