package property

import (
	"fmt"
	"strings"
	"unicode"

	"golang.org/x/crypto/ssh"
)

// Tags joins tags as the server stores them, and refuses a tag that the server would refuse.
func Tags(words string) (string, error) {
	for _, tag := range List(words) {
		if strings.ContainsAny(tag[:1], "-+.") || strings.ContainsFunc(tag, func(r rune) bool { return !isAlphanumeric(r) && !strings.ContainsRune("_-+.", r) }) {
			return "", fmt.Errorf("%q is not a valid tag; use letters, digits and _, and after the first character also - + and the dot", tag)
		}
	}
	return strings.Join(List(words), ";"), nil
}

func isAlphanumeric(r rune) bool {
	return r <= unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r))
}

// CheckName refuses what cannot be a guest's name. An empty one passes.
func CheckName(option, name string) error {
	for label := range strings.SplitSeq(name, ".") {
		if name != "" && (label == "" || strings.Trim(label, "-") != label || strings.ContainsFunc(label, func(r rune) bool { return !isAlphanumeric(r) && r != '-' })) {
			return fmt.Errorf("%s: %q is not a valid DNS name; use letters, digits, and hyphens or dots between them", option, name)
		}
	}
	return nil
}

// CheckKeys refuses text with a line that is no public SSH key.
func CheckKeys(option, keys string) error {
	for i, line := range strings.Split(keys, "\n") {
		if _, _, _, _, err := ssh.ParseAuthorizedKey([]byte(line)); err != nil && line != "" && line[0] != '#' {
			return fmt.Errorf("%s: line %d is not a public SSH key; give the text of .pub files, one key on each line", option, i+1)
		}
	}
	return nil
}
