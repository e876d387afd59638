// Package skill turns SKILL.md files into a catalog for a prompt.
package skill

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/chokepoint-cli/chokepoint/internal/text"
)

const maxDescription = 1024 // the Agent Skills format's own limit

// Skill is an entry of the catalog.
type Skill struct {
	Name        string `yaml:"name"`
	Description string `yaml:"description"`
	Location    string `yaml:"location"`
}

// Load reads the front matter of a SKILL.md, or of the one in a folder.
func Load(path string) (Skill, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		path = filepath.Join(path, "SKILL.md")
	}
	data, err := text.ReadFile(path, text.MiB)
	if err != nil {
		return Skill{}, err
	}
	var front strings.Builder
	fences := 0
	for line := range strings.Lines(strings.TrimSpace(string(data))) {
		if strings.TrimRight(line, " \t\r\n") == "---" {
			fences++
		} else if fences == 1 {
			front.WriteString(line)
		} else {
			break
		}
	}
	var s Skill
	if fences < 2 {
		return s, fmt.Errorf("%s does not begin with front matter between two --- lines", path)
	}
	if err := yaml.Unmarshal([]byte(front.String()), &s); err != nil {
		return s, fmt.Errorf("%s: its front matter is not valid; quote a value that holds a colon: %w", path, err)
	}
	s = Skill{text.Line(s.Name, maxDescription), text.Line(s.Description, maxDescription), path}
	if s.Name == "" || s.Description == "" {
		return s, fmt.Errorf("%s needs a name and a description in its front matter", path)
	}
	return s, nil
}

// Catalog lists skills, never their bodies, as an ending for a prompt.
func Catalog(skills []Skill) string {
	if len(skills) == 0 {
		return ""
	}
	list, _ := yaml.Marshal(map[string][]Skill{"skills": skills}) // strings always encode
	return "\n\nThese skills are available. When one fits the task, read the file at its location.\n" + string(list)
}
