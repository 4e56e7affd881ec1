// Package tutorial_test follows the manual's tutorials and the README as a reader would.
package tutorial_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

var (
	// A block that starts with a file's name in a comment is that file, or an edit of it.
	codeBlock = regexp.MustCompile("(?s)```(\\w+)\n(?:# (\\S+\\.yml)\n)?(.*?)```")
	playLine  = regexp.MustCompile(`(?m)^ansible-playbook (\S+)([^#\n]*)(?:# changed=(\d+))?$`)
)

// reader saves a page's files, makes its edits, and runs its playbooks.
type reader struct {
	t   *testing.T
	env []string
	// standIns holds pairs of a text in the page and what the lab has in its place.
	standIns []string
	// beforeSection maps a heading to a function that is called when the reader reaches it.
	beforeSection map[string]func(last harness.PlayResult)

	dir  string
	last harness.PlayResult
}

func (r *reader) follow(page string) {
	text, err := os.ReadFile(filepath.Join(lab.Root(), page))
	require.NoError(r.t, err)
	for i := 0; i < len(r.standIns); i += 2 {
		require.Contains(r.t, string(text), r.standIns[i])
	}
	r.dir = r.t.TempDir()
	for section := range strings.SplitSeq(strings.NewReplacer(r.standIns...).Replace(string(text)), "\n## ") {
		heading, _, _ := strings.Cut(section, "\n")
		if check := r.beforeSection[heading]; check != nil {
			check(r.last)
			delete(r.beforeSection, heading)
		}
		for _, block := range codeBlock.FindAllStringSubmatch(section, -1) {
			r.take(block[1], block[2], block[3])
		}
	}
	require.Empty(r.t, r.beforeSection, "the page lacks these headings")
	require.NotEmpty(r.t, r.last.Tasks, "the page runs no playbook")
}

func (r *reader) take(language, file, body string) {
	switch {
	case language == "yaml" && file != "":
		require.NoError(r.t, os.WriteFile(filepath.Join(r.dir, file), []byte(body), 0o600))
	case language == "diff" && file != "":
		r.edit(filepath.Join(r.dir, file), body)
	case language == "diff":
		assert.Contains(r.t, r.last.Output, body, "the page shows another plan")
	case language == "sh":
		for _, line := range playLine.FindAllStringSubmatch(body, -1) {
			r.play(line[1], strings.Fields(line[2]))
			require.Equal(r.t, line[3], fmt.Sprint(r.last.Changed), "%s\n%s", line[0], r.last.Output)
		}
	}
}

func (r *reader) edit(path, diff string) {
	var before, after string
	for line := range strings.Lines(diff) {
		if line[0] != '+' {
			before += line[1:]
		}
		if line[0] != '-' {
			after += line[1:]
		}
	}
	text, err := os.ReadFile(path)
	require.NoError(r.t, err)
	require.Equal(r.t, 1, strings.Count(string(text), before), before)
	require.NoError(r.t, os.WriteFile(path, []byte(strings.Replace(string(text), before, after, 1)), 0o600))
}

func (r *reader) play(file string, options []string) {
	for i, option := range options {
		if strings.HasSuffix(option, ".yml") {
			options[i] = filepath.Join(r.dir, option)
		}
	}
	r.last = harness.Playbook(r.t, harness.Play{File: filepath.Join(r.dir, file), Args: options, Env: r.env})
	require.Zero(r.t, r.last.Status, r.last.Output)
}
