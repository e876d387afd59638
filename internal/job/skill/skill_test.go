package skill_test

import (
	"strings"
	"testing"

	"github.com/chokepoint-cli/chokepoint/internal/job/skill"
)

func TestParse(t *testing.T) {
	for _, c := range []struct{ content, name, description string }{
		{"---\nname: a\ndescription: Use when: asked\n---\nbody", "a", "Use when: asked"},
		{"---\r\nname: 'a'\r\ndescription: Use when: asked,\r\n  or told\r\n---\r\n", "a", "Use when: asked, or told"},
		{"---\ndescription: >\n  Folded\n  text\nargument-hint: [a] [b]\n---", "folder", "Folded text"},
		{"---\n---\n\n# The heading\nbody", "folder", "The heading"},
	} {
		got, err := skill.Parse("/folder/SKILL.md", []byte(c.content))
		if err != nil || got.Name != c.name || got.Description != c.description {
			t.Errorf("%q: got %+v, %v", c.content, got, err)
		}
	}
}

func TestParseRefuses(t *testing.T) {
	for _, content := range []string{"", "no front matter", "---\nname: never closed", "---\nname: a\n---"} {
		if got, err := skill.Parse("/folder/SKILL.md", []byte(content)); err == nil {
			t.Errorf("%q gave %+v", content, got)
		}
	}
}

func TestCatalog(t *testing.T) {
	if got := skill.Catalog(nil); got != "" {
		t.Errorf("no skills gave %q", got)
	}

	got := skill.Catalog([]skill.Skill{{Name: "a", Description: "Use when: asked", Location: "/a/SKILL.md"}})
	const want = "skills:\n    - name: a\n      description: 'Use when: asked'\n      location: /a/SKILL.md\n"
	if !strings.HasSuffix(got, want) {
		t.Errorf("got %q, want it to end with %q", got, want)
	}
}
