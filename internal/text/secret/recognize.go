package secret

import (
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
	// nameParts mark a credential anywhere in a name.
	nameParts = []string{"TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "APIKEY", "_KEY", "CREDENTIAL"}
	// nameWords mark one as a whole word of a name.
	nameWords = []string{"PASS", "PWD", "PW", "PAT", "SSHPASS", "DBPASS"}
	// lastWords mark one as the last word of a name.
	lastWords = []string{"PIN", "JWT", "BEARER", "COOKIE", "AUTHORIZATION"}

	// openKeys are keys to data, not to a service.
	openKeys = []string{
		"SORT_KEY", "PRIMARY_KEY", "FOREIGN_KEY", "PARTITION_KEY",
		"CACHE_KEY", "PROJECT_KEY", "ISSUE_KEY", "PUBLIC_KEY",
	}

	// descriptive endings show that a variable holds a fact about a credential, as in TOKEN_LIMIT.
	descriptive = []string{
		"FILE", "PATH", "DIR", "NAME", "TYPE", "MODE", "MODEL", "LIMIT",
		"COUNT", "TTL", "TIMEOUT", "LENGTH", "BUDGET", "SIZE", "PREFIX",
	}

	// placeholders are the passwords of throwaway services. They are also words that answers use.
	placeholders = []string{
		"postgres", "password", "secret", "changeme", "example", "default", "mariadb", "minioadmin", "testing",
	}

	// tokenPrefixes begin the tokens of well-known services.
	tokenPrefixes = []string{
		"sk-", "sk_live_", "rk_live_", "ghp_", "gho_", "ghs_", "ghu_", "github_pat_",
		"glpat-", "xoxb-", "xoxp-", "AKIA", "AIza", "eyJ",
	}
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
	if !isCredentialByName(name, value) {
		return false
	}
	if len(value) > plainWord || strings.ContainsFunc(value, isNotLetter) {
		return true
	}

	// A short word is a setting, as in KEYRING=keychain, unless it is a password.
	return namesPassword(name) && !slices.Contains(placeholders, strings.ToLower(value))
}

// isCredentialByName trusts the name, unless the value is plainly a path or a version.
func isCredentialByName(name, value string) bool {
	return namesCredential(name) && !isExistingPath(value) && !isVersion(name, value)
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
	isWord := len(value) <= plainWord && strings.Trim(value, "abcdefghijklmnopqrstuvwxyz") == ""
	return isNumber || isWord || isExistingPath(value)
}

func isNotLetter(r rune) bool { return !unicode.IsLetter(r) }
