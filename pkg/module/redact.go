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

type secretShapes struct{ urlPassword, urlToken, privateKey, dictMember *regexp.Regexp }

// shapes is compiled on first use, since most results hold nothing of the kind.
var shapes = sync.OnceValue(func() secretShapes {
	return secretShapes{
		urlPassword: regexp.MustCompile(`(://[^\s/:@"'<>]*:)[^\s/"'<>]+@`),
		urlToken:    regexp.MustCompile(`(https?://)[^\s/:@"'<>?#]+@`),
		privateKey:  regexp.MustCompile(`(?s)(-----BEGIN [A-Z ]*PRIVATE KEY-----).*?(-----END [A-Z ]*PRIVATE KEY-----|$)`),
		dictMember:  regexp.MustCompile(`(["']([\w.-]+)["']:\s*)("(?:[^"\\]|\\.)+"|'(?:[^'\\]|\\.)+')`),
	}
})

// Redact masks text that looks like a secret: the credentials of a URL, a private key, or a value with a secret's name. It
// finds such values in XML attributes, queries, command lines and printed dictionaries.
func Redact(text string) string {
	if strings.Contains(text, "://") && strings.Contains(text, "@") {
		text = shapes().urlPassword.ReplaceAllString(text, "${1}"+maskedPart+"@")
		text = shapes().urlToken.ReplaceAllString(text, "${1}"+maskedPart+"@")
	}
	if strings.Contains(text, "PRIVATE KEY-----") {
		text = shapes().privateKey.ReplaceAllString(text, "${1}"+maskedPart+"${2}")
	}
	if strings.Contains(text, `":`) || strings.Contains(text, `':`) {
		text = shapes().dictMember.ReplaceAllStringFunc(text, redactMember)
	}
	return redactAssignments(text)
}

func redactMember(member string) string {
	if parts := shapes().dictMember.FindStringSubmatch(member); IsSecretName(parts[2]) {
		quote := parts[3][:1]
		return parts[1] + quote + maskedPart + quote
	}
	return member
}

// separators end a name, and a value that has no quotes.
const separators = " \t\r\n,;&\"'<>"

func redactAssignments(text string) string {
	var shown strings.Builder
	for {
		before, rest, found := strings.Cut(text, "=")
		shown.WriteString(before)
		if !found {
			return shown.String()
		}
		shown.WriteByte('=')
		name := strings.TrimRight(before, " ")
		if text = rest; !IsSecretName(name[strings.LastIndexAny(name, separators+"?/")+1:]) {
			continue
		}
		if start, end := valueIn(rest); end > start {
			shown.WriteString(rest[:start] + maskedPart)
			text = rest[end:]
		}
	}
}

// valueIn finds the value that text starts with. Spaces may come before a quoted one, as XML allows.
func valueIn(text string) (start, end int) {
	enders := separators
	if trimmed := strings.TrimLeft(text, " "); strings.HasPrefix(trimmed, `"`) || strings.HasPrefix(trimmed, "'") {
		start, enders = len(text)-len(trimmed)+1, trimmed[:1]
	}
	if length := strings.IndexAny(text[start:], enders); length >= 0 {
		return start, start + length
	}
	return start, len(text)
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
