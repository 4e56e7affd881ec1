package module

import (
	"cmp"
	"encoding/json"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

const (
	maskedValue = "VALUE_SPECIFIED_IN_NO_LOG_PARAMETER"
	maskedPart  = "********"
)

// masker hides secrets in a result as Ansible's Python modules do.
type masker struct {
	secrets  []string
	replacer *strings.Replacer
	// showsShapes turns off Redact, so that only the known secrets are masked.
	showsShapes bool
}

// marker temporarily replaces a secret, while neighbouring asterisks are merged into its mask. It is not valid UTF-8, so it
// cannot occur in a result.
const marker = "\xff"

// newMasker masks the secrets wherever they stand, and the passwords inside URLs only.
func newMasker(secrets, urlPasswords []string) masker {
	var spellings []string
	for _, secret := range secrets {
		if secret == "" {
			continue
		}
		// A secret may appear quoted in an error or escaped in a URL, so those spellings are masked too.
		quoted := strconv.Quote(secret)
		encoded, _ := json.Marshal(secret)
		spellings = append(spellings, secret, quoted[1:len(quoted)-1], string(encoded[1:len(encoded)-1]),
			url.QueryEscape(secret), url.PathEscape(secret))
	}
	// The longest comes first, so that a secret which contains another is masked whole.
	slices.SortFunc(spellings, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	spellings = slices.Compact(spellings)
	pairs := make([]string, 0, 2*len(spellings))
	for _, spelling := range spellings {
		pairs = append(pairs, spelling, marker)
	}
	for _, password := range urlPasswords {
		pairs = append(pairs, ":"+password+"@", ":"+marker+"@")
	}
	return masker{secrets: spellings, replacer: strings.NewReplacer(pairs...)}
}

// maskText makes each mask exactly eight asterisks long, which is how IsMasked knows it again.
func (m masker) maskText(text string) string {
	parts := strings.Split(m.replacer.Replace(text), marker)
	text = parts[0]
	for _, part := range parts[1:] {
		text = strings.TrimRight(text, "*") + maskedPart + strings.TrimLeft(part, "*")
	}
	if m.showsShapes {
		return text
	}
	return Redact(text)
}

// mask alters a decoded JSON value in place. Keys, booleans and nulls stay.
func (m masker) mask(value any) any {
	switch v := value.(type) {
	case string:
		if slices.Contains(m.secrets, v) {
			return maskedValue
		}
		return m.maskText(v)
	case json.Number:
		if m.replacer.Replace(string(v)) != string(v) {
			return maskedValue
		}
	case []any:
		for i := range v {
			v[i] = m.mask(v[i])
		}
	case map[string]any:
		for key := range v {
			v[key] = m.mask(v[key])
		}
	}
	return value
}

func (r *Run) noteURLPasswords(args map[string]any) {
	for r.parent != nil {
		r = r.parent
	}
	r.locked(func() { r.urlPasswords = append(r.urlPasswords, urlSecrets(args)...) })
}

// urlSecrets finds the passwords of the URLs among the arguments, which no option declares as secret.
func urlSecrets(value any) (secrets []string) {
	switch v := value.(type) {
	case string:
		// This avoids url.Parse, because a URL that it rejects still shows up in the error and must be masked.
		scheme, rest, isURL := strings.Cut(v, "://")
		if at := strings.LastIndex(rest, "@"); isURL && at > 0 && !strings.ContainsAny(scheme, " \n") {
			if user, password, ok := strings.Cut(rest[:at], ":"); ok && password != "" && !strings.Contains(user, "/") && !isPortAndPath(password) {
				plain, _ := url.PathUnescape(password)
				return []string{password, cmp.Or(plain, password)}
			}
		}
	case []any:
		for _, item := range v {
			secrets = append(secrets, urlSecrets(item)...)
		}
	case map[string]any:
		for _, item := range v {
			secrets = append(secrets, urlSecrets(item)...)
		}
	}
	return secrets
}

// isPortAndPath tells host:8443/a@b from user:password@host.
func isPortAndPath(text string) bool {
	port, _, hasPath := strings.Cut(text, "/")
	_, err := strconv.ParseUint(port, 10, 16)
	return hasPath && err == nil
}
