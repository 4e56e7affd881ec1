package module

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
)

// IsSecretName tells whether a key's name, in any case, says that its value is a secret.
func IsSecretName(name string) bool {
	words := strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return !unicode.IsLetter(r) })
	if len(words) == 0 {
		return false
	}
	last := words[len(words)-1]
	endsIn := func(suffixes ...string) bool {
		return slices.ContainsFunc(suffixes, func(suffix string) bool { return strings.HasSuffix(last, suffix) })
	}
	if last == "key" || last == "hash" || last == "base" {
		return slices.ContainsFunc(words[:len(words)-1], func(word string) bool {
			return slices.Contains([]string{"api", "private", "secret", "access", "auth", "client", "platform", "encryption", "license", "master", "signing", "password"}, word)
		})
	}
	return endsIn("password", "passwords", "passwd", "passphrase", "secret", "secrets", "token", "tokens", "credential", "credentials",
		"apikey", "authkey", "secretkey", "accesskey", "privatekey") || slices.Contains([]string{"pass", "pwd", "pw", "psk", "hmac"}, last)
}

type secretShapes struct{ urlPassword, privateKey, assignment *regexp.Regexp }

// shapes is compiled on first use, since most results hold nothing of the kind.
var shapes = sync.OnceValue(func() secretShapes {
	return secretShapes{
		urlPassword: regexp.MustCompile(`(://[^\s/:@"'<>]*:)([^\s/"'<>]+)@`),
		privateKey:  regexp.MustCompile(`(?s)(-----BEGIN [A-Z ]*PRIVATE KEY-----).*?(-----END [A-Z ]*PRIVATE KEY-----|$)`),
		assignment:  regexp.MustCompile(`([\w.-]+)=("[^"]*"|'[^']*'|[^\s,;&"'<>=][^\s,;&"'<>]*)`),
	}
})

// Redact masks what is a secret by its shape: the password of a URL, a private key, and the
// value of NAME=VALUE under a secret name, as in an XML attribute, a query or a command line.
func Redact(text string) string {
	if strings.Contains(text, "://") && strings.Contains(text, "@") {
		text = shapes().urlPassword.ReplaceAllString(text, "${1}"+maskedPart+"@")
	}
	if strings.Contains(text, "PRIVATE KEY-----") {
		text = shapes().privateKey.ReplaceAllString(text, "${1}"+maskedPart+"${2}")
	}
	if mayAssignSecret(text) {
		text = shapes().assignment.ReplaceAllStringFunc(text, redactAssignment)
	}
	return text
}

// mayAssignSecret spares large results, such as a host's XML, the slow regular expression.
func mayAssignSecret(text string) bool {
	for before, rest, found := strings.Cut(text, "="); found; before, rest, found = strings.Cut(rest, "=") {
		if IsSecretName(before[strings.LastIndexAny(before, " \t\n,;&?\"'<")+1:]) {
			return true
		}
	}
	return false
}

func redactAssignment(assignment string) string {
	name, value, _ := strings.Cut(assignment, "=")
	quote := ""
	if value[0] == '"' || value[0] == '\'' {
		quote, value = value[:1], value[1:len(value)-1]
	}
	if IsSecretName(name) && value != "" {
		value = maskedPart
	} else {
		value = Redact(value)
	}
	return name + "=" + quote + value + quote
}

// concealNested copies the arguments without the values that stand under a secret name inside
// an option. The options themselves declare whether they are secret.
func concealNested(value any, nested bool) any {
	switch v := value.(type) {
	case map[string]any:
		shown := make(map[string]any, len(v))
		for key, item := range v {
			if _, isFlag := item.(bool); nested && IsSecretName(key) && item != nil && item != "" && !isFlag {
				shown[key] = Hidden
			} else {
				shown[key] = concealNested(item, true)
			}
		}
		return shown
	case []any:
		shown := make([]any, len(v))
		for i, item := range v {
			shown[i] = concealNested(item, true)
		}
		return shown
	}
	return value
}
