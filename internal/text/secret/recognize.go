package secret

import (
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
)

const (
	// plainWord is the length up to which a run of letters may be an ordinary word.
	plainWord = len("development")
	// randomLength is the length from which a mix of cases and digits is taken for a key.
	randomLength = 20
)

var (
	// nameParts mark a credential anywhere in a name, nameWords as a whole word of one, and lastWords at its end.
	nameParts = []string{"TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "APIKEY", "_KEY", "CREDENTIAL"}
	nameWords = []string{"PASS", "PWD", "PW", "PAT", "SSHPASS", "DBPASS"}
	lastWords = []string{"PIN", "JWT", "BEARER", "COOKIE", "AUTHORIZATION"}

	// openKeys are keys to data, not to a service.
	openKeys = []string{"SORT_KEY", "PRIMARY_KEY", "FOREIGN_KEY", "PARTITION_KEY", "CACHE_KEY", "PROJECT_KEY", "ISSUE_KEY", "PUBLIC_KEY"}

	// descriptive endings make a name that of a fact about a credential, as in TOKEN_LIMIT.
	descriptive = []string{"FILE", "PATH", "DIR", "NAME", "TYPE", "MODE", "MODEL", "LIMIT", "COUNT", "TTL", "TIMEOUT", "LENGTH", "BUDGET", "SIZE", "PREFIX"}

	// placeholders are the passwords of throwaway services. They are also words that answers use.
	placeholders = []string{"postgres", "password", "secret", "changeme", "example", "default", "mariadb", "minioadmin", "testing"}

	// tokenPrefixes begin the tokens of well-known services.
	tokenPrefixes = []string{"sk-", "sk_live_", "rk_live_", "ghp_", "gho_", "ghs_", "ghu_", "github_pat_", "glpat-", "xoxb-", "xoxp-", "AKIA", "AIza", "eyJ"}
)

// Named reports whether a variable, header or option is spelled like a credential.
func Named(name string) bool {
	name = strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
	if name == "PWD" || strings.HasSuffix(name, "_TOKENS") {
		return false
	}

	for _, part := range nameParts {
		if strings.Contains(name, part) {
			return true
		}
	}

	words := strings.Split(name, "_")
	return slices.Contains(lastWords, words[len(words)-1]) ||
		slices.ContainsFunc(words, func(word string) bool { return slices.Contains(nameWords, word) })
}

// isCredential judges a value that we merely inherited, by its name or its prefix.
func isCredential(name, value string) bool {
	if len(value) >= randomLength && hasTokenPrefix(value) {
		return true
	}
	if !namesCredential(name) || isExistingPath(value) || isVersion(name, value) {
		return false
	}
	if len(value) > plainWord || strings.ContainsFunc(value, isNotLetter) {
		return true
	}

	// A short word is a setting, as in KEYRING=keychain, unless it is a password.
	return namesPassword(name) && !slices.Contains(placeholders, strings.ToLower(value))
}

func namesPassword(name string) bool {
	name = strings.ToUpper(name)
	return strings.Contains(name, "PASS") || strings.Contains(name, "PW")
}

func namesCredential(name string) bool {
	if !Named(name) {
		return false
	}

	name = strings.ToUpper(name)
	lastWord := name[strings.LastIndexAny(name, "_-")+1:]
	isOpen := slices.ContainsFunc(openKeys, func(key string) bool { return strings.HasSuffix(name, key) })
	return !isOpen && !slices.Contains(descriptive, lastWord)
}

// isVersion is true of PYTHON_PIN=3.12.1, and not of a password that is digits and dots.
func isVersion(name, value string) bool {
	name = strings.ToUpper(name)
	namesVersion := strings.HasSuffix(name, "PIN") || strings.HasSuffix(name, "VERSION")
	return namesVersion && strings.Contains(value, ".") && strings.Trim(value, "0123456789.") == ""
}

func hasTokenPrefix(value string) bool {
	return slices.ContainsFunc(tokenPrefixes, func(prefix string) bool { return strings.HasPrefix(value, prefix) })
}

// isExistingPath tells the path of a key file from a key that begins with a slash.
func isExistingPath(value string) bool {
	if !filepath.IsAbs(value) {
		return false
	}
	_, err := os.Lstat(value)
	return err == nil
}

func looksRandom(value string) bool {
	return len(value) >= randomLength &&
		!strings.ContainsAny(value, " ./:") &&
		strings.ContainsFunc(value, unicode.IsUpper) &&
		strings.ContainsFunc(value, unicode.IsLower) &&
		strings.ContainsFunc(value, unicode.IsDigit)
}

// isPlain reports whether a value says nothing private: a number, a short word or a path.
func isPlain(value string) bool {
	isNumber := strings.Trim(value, "0123456789.") == ""
	isWord := len(value) <= plainWord && !strings.ContainsFunc(value, func(r rune) bool { return r < 'a' || r > 'z' })
	return isNumber || isWord || isExistingPath(value)
}

func isNotLetter(r rune) bool { return !unicode.IsLetter(r) }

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
		if name == "key" || name == "sig" || namesCredential(name) {
			found = append(found, value)
		}
	}
	return found
}

// InCommand reports whether a command line spells out what looks like a credential.
func InCommand(command string) bool {
	words := strings.FieldsFunc(command, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`"'\`, r) })
	for i, word := range words {
		name, value, _ := strings.Cut(word, "=")
		if i > 0 && value == "" && (strings.HasPrefix(words[i-1], "--") || strings.HasSuffix(words[i-1], ":") || words[i-1] == "Bearer") {
			name = strings.TrimSuffix(words[i-1], ":")
			value = word
		}

		isLiteral := len(value) >= minLength && value != "Bearer" && !strings.Contains(value, "$")
		if isLiteral && isCredential(name, value) || isCredential("", word) {
			return true
		}
	}
	return slices.ContainsFunc(InURLs(command), func(found string) bool { return !strings.Contains(found, "$") })
}
