package secret

import (
	"net/url"
	"slices"
	"strings"
	"unicode"
)

// InURLs returns the credentials in the URLs of a text, as written and decoded.
// It does not use url.Parse, which rejects the passwords that people forget to encode.
func InURLs(text string) []string {
	if !strings.Contains(text, "://") {
		return nil
	}

	var found []string
	for _, rest := range strings.Split(text, "://")[1:] {
		rest, _, _ = strings.Cut(rest, " ")
		found = append(found, inUserInfo(rest)...)
		found = append(found, inQuery(rest)...)
	}

	for _, written := range found {
		if decoded, err := url.PathUnescape(written); err == nil && decoded != written {
			found = append(found, decoded)
		}
	}
	return found
}

func inUserInfo(afterScheme string) []string {
	at := strings.LastIndexByte(afterScheme, '@')
	if at < 0 {
		return nil
	}

	user, password, _ := strings.Cut(afterScheme[:at], ":")
	port, _, hasPath := strings.Cut(password, "/")
	isPathAfterPort := hasPath && port != "" && isPlain(port) && unicode.IsDigit(rune(port[0]))
	switch {
	case strings.Contains(user, "/") || isPathAfterPort: // the @ is in the path
		return nil
	case password != "":
		return []string{password}
	case len(user) >= randomLength: // a token in place of a user
		return []string{user}
	}
	return nil
}

func inQuery(afterScheme string) []string {
	_, query, _ := strings.Cut(afterScheme, "?")

	var found []string
	for pair := range strings.SplitSeq(query, "&") {
		name, value, _ := strings.Cut(pair, "=")
		isCursor := slices.ContainsFunc([]string{"page", "next", "continuation", "sync"}, func(word string) bool {
			return strings.HasPrefix(strings.ToLower(name), word) && strings.HasSuffix(strings.ToLower(name), "token")
		})
		if name == "key" || name == "sig" || (namesCredential(name) && !isCursor) {
			found = append(found, value)
		}
	}
	return found
}

// InCommand reports whether a command line spells out what looks like a credential.
func InCommand(command string) bool {
	isSeparator := func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`"'\`, r) }

	previous := ""
	for word := range strings.FieldsFuncSeq(command, isSeparator) {
		if spellsCredential(previous, word) {
			return true
		}
		previous = word
	}
	return slices.ContainsFunc(InURLs(command), isLiteral)
}

// spellsCredential judges a word of a command. Its name may be in the word
// itself (NAME=value) or in the one before (--name value, Name: value).
func spellsCredential(previous, word string) bool {
	name, value, _ := strings.Cut(word, "=")
	previousIsName := strings.HasPrefix(previous, "--") || strings.HasSuffix(previous, ":") || previous == "Bearer"
	if value == "" && previousIsName {
		name = strings.TrimSuffix(previous, ":")
		value = word
	}

	couldBeSecret := len(value) >= minLength && value != "Bearer" && isLiteral(value)
	if couldBeSecret && isCredential(name, value) {
		return true
	}
	return isCredential("", word) // a well-known token needs no name
}

// isLiteral is false for text that takes its value from a shell variable.
func isLiteral(text string) bool { return !strings.Contains(text, "$") }
