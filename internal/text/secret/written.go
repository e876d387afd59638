package secret

import (
	"regexp"
	"slices"
	"strings"
)

// These patterns are compiled on use, since most commands need none of them.
const (
	// longWord may be a token.
	longWord = `[\w.-]{19,}\w`
	// variable is NAME=value in prose.
	variable = `\b([A-Z][A-Z0-9_]*)=["']?([^\s"']+)`
	// entry is a line of a .env, .npmrc, INI, TOML, YAML or JSON file that gives a name a value.
	entry = `(?m)(?:^|[{,:])[ \t]*(?:export[ \t]+)?["']?([\w.-]+)["']?[ \t]*[=:][ \t]*(?:"([^"\n]*)"|'([^'\n]*)'|([^\s{\[]\S*))`
	// privateKey is the body of one in PEM's form.
	privateKey = `(?s)PRIVATE KEY-----(.+?)-----END`
)

// InProse returns what a text spells out in the form of a credential: a well-known
// token, a password in a URL, or a variable that is named like one.
func InProse(text string) (found []string) {
	for _, word := range regexp.MustCompile(longWord).FindAllString(text, -1) {
		if hasTokenPrefix(word) {
			found = append(found, word)
		}
	}
	for _, match := range regexp.MustCompile(variable).FindAllStringSubmatch(text, -1) {
		found = appendIfCredential(found, match[1], match[2])
	}
	for _, word := range strings.FieldsFunc(text, func(r rune) bool { return r <= ' ' || r == '"' || r == '\'' }) {
		for _, value := range InURLs(word) {
			if isLiteral(value) {
				found = append(found, value)
			}
		}
	}
	return found
}

// InFile returns the credentials in a file of settings or keys. path is from the top of its project.
func InFile(path, content string) []string {
	found := InProse(content)
	for _, match := range regexp.MustCompile(entry).FindAllStringSubmatch(content, -1) {
		found = appendIfCredential(found, strings.ReplaceAll(match[1], ".", "_"), match[2]+match[3]+match[4])
	}
	for _, match := range regexp.MustCompile(privateKey).FindAllStringSubmatch(content, -1) {
		found = append(found, strings.ReplaceAll(match[1], `\n`, "\n")) // as JSON has it
	}

	if words := strings.Fields(content); len(words) == 1 && !strings.Contains(strings.TrimRight(words[0], "="), "=") {
		found = appendIfCredential(found, strings.NewReplacer(".", "_", "/", "_").Replace(path), words[0]) // as in master.key
	}
	return found
}

// appendIfCredential passes over a value that is code or a label, or that refers to another.
func appendIfCredential(found []string, name, value string) []string {
	isReference := strings.HasPrefix(value, "$") || strings.HasPrefix(value, "<") || strings.HasSuffix(value, ")")
	isLabel := strings.Contains(value, " ") && name != strings.ToUpper(name)
	if isReference || isLabel || !isCredential(name, value) || isAboutCredential(name, value) {
		return found
	}
	return append(found, value)
}

// settingWords end the name of a setting for a credential, as in PASSWORD_HASHER=argon2id.
var settingWords = []string{
	"ALG", "ALGORITHM", "AUDIENCE", "BACKEND", "ENABLED", "EXPIRY", "FORMAT", "HASHER", "HEADER", "ISSUER", "LIFETIME",
	"PROVIDER", "SCHEME",
}

// isAboutCredential is true of such a name, if the value is short and plain.
func isAboutCredential(name, value string) bool {
	const longestSetting = 15
	lastWord := strings.ToUpper(name[strings.LastIndexAny(name, "_-")+1:])
	isPlainValue := len(value) <= longestSetting && !strings.ContainsAny(value, "!#$%&*+=?@")
	return isPlainValue && slices.Contains(settingWords, lastWord)
}
