package main

import (
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

// lineWidth keeps the generated Python well inside the 160 columns that ansible-test allows.
const lineWidth = 120

var (
	// scalarStart matches up to where a line's value begins.
	scalarStart = regexp.MustCompile(`^( *(?:- )*)(?:[\w.]+: )?`)
	blockStart  = regexp.MustCompile(`[:-] [|>][-+\d]*$`)
)

func toYAML(value any) (string, error) {
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if err := encoder.Encode(value); err != nil {
		return "", err
	}
	err := encoder.Close()
	return foldLines(text.String()), err
}

// foldLines breaks long values, which the encoder cannot do. YAML reads such a break as one space,
// except inside a block of literal text.
func foldLines(text string) string {
	var out strings.Builder
	blockIndent := -1
	for line := range strings.Lines(text) {
		line = strings.TrimSuffix(line, "\n")
		indent := len(line) - len(strings.TrimLeft(line, " "))
		if blockIndent < 0 || line != "" && indent <= blockIndent {
			blockIndent = -1
			if blockStart.MatchString(line) {
				blockIndent = indent
			}
			line = foldLine(line)
		}
		out.WriteString(line + "\n")
	}
	return out.String()
}

func foldLine(line string) string {
	start := scalarStart.FindStringSubmatch(line)
	margin := strings.Repeat(" ", len(start[1]))
	if start[0] != start[1] {
		margin += "  "
	}
	words := strings.Split(line[len(start[0]):], " ")
	folded, column := start[0]+words[0], len(start[0]+words[0])
	for i, word := range words[1:] {
		// A line is not broken beside another space, because YAML would drop the spaces around the break.
		if previous := words[i]; column+len(word) >= lineWidth && word != "" && previous != "" && !strings.HasSuffix(previous, `\`) {
			folded, column = folded+"\n"+margin+word, len(margin+word)
		} else {
			folded, column = folded+" "+word, column+1+len(word)
		}
	}
	return folded
}
