package checkout

import (
	"fmt"
	"strings"
)

// ConfigEntry formats one setting for a git config file.
func ConfigEntry(key, value string) string {
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace

	dot := strings.LastIndex(key, ".")
	header := key[:dot]
	if section, subsection, has := strings.Cut(header, "."); has {
		header = section + ` "` + quote(subsection) + `"`
	}
	return fmt.Sprintf("[%s]\n\t%s = \"%s\"\n", header, key[dot+1:], quote(value))
}
