// Package skill turns SKILL.md files into a catalog for a prompt.
package skill

import (
	"cmp"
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

// File returns the path of a SKILL.md, given either the file or its folder.
func File(path string) string {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return filepath.Join(path, "SKILL.md")
	}
	return path
}

// Parse reads the front matter of the SKILL.md at path. As in Claude Code, the
// name defaults to the folder's, and the description to the first line of the body.
func Parse(path string, data []byte) (Skill, error) {
	front, body, found := splitFrontMatter(strings.ToValidUTF8(string(data), "\uFFFD"))
	if !found {
		return Skill{}, fmt.Errorf("%s does not begin with front matter between two --- lines", path)
	}

	var s Skill
	if err := yaml.Unmarshal([]byte(front), &s); err != nil {
		s = Skill{
			Name:        looseValue(front, "name"),
			Description: looseValue(front, "description"),
		}
	}

	firstLine, _, _ := strings.Cut(strings.TrimLeft(body, "# \t\r\n"), "\n")
	s.Name = text.Line(cmp.Or(s.Name, filepath.Base(filepath.Dir(path))), maxDescription)
	s.Description = text.Line(cmp.Or(s.Description, firstLine), maxDescription)
	s.Location = path
	if s.Description == "" {
		return Skill{}, fmt.Errorf("%s needs a description in its front matter", path)
	}
	return s, nil
}

// splitFrontMatter returns what lies between the two --- lines, and what follows them.
func splitFrontMatter(content string) (front, body string, found bool) {
	firstLine, rest, _ := strings.Cut(strings.TrimSpace(content), "\n")
	if !isFence(firstLine) {
		return "", "", false
	}

	offset := 0
	for line := range strings.Lines(rest) {
		if isFence(line) {
			return rest[:offset], rest[offset+len(line):], true
		}
		offset += len(line)
	}
	return "", "", false
}

func isFence(line string) bool { return strings.TrimRight(line, " \t\r\n") == "---" }

// looseValue reads a key of front matter that is not strict YAML, such as
// "description: Use when: asked". Claude Code loads such a skill.
func looseValue(front, key string) string {
	_, rest, found := strings.Cut("\n"+front, "\n"+key+":")
	if !found {
		return ""
	}

	var value strings.Builder
	for line := range strings.Lines(rest) {
		isIndented := strings.HasPrefix(line, " ") || strings.HasPrefix(line, "\t")
		if value.Len() > 0 && !isIndented {
			break // the next key
		}
		value.WriteString(line)
	}

	// The fault may be in another key, and this value valid YAML with quotes or folding.
	var strict struct{ Value string }
	if yaml.Unmarshal([]byte("value:"+value.String()), &strict) == nil {
		return strict.Value
	}
	return value.String()
}

// Catalog lists skills, never their bodies, as an ending for a prompt.
func Catalog(skills []Skill) string {
	if len(skills) == 0 {
		return ""
	}
	list, _ := yaml.Marshal(map[string][]Skill{"skills": skills}) // strings always encode
	return "\n\nThese skills are available. When one fits the task, read the file at its location.\n" + string(list)
}
