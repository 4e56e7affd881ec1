package modules

import (
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
)

func TestDeclarations(t *testing.T) {
	looksSecret := regexp.MustCompile(`pass(word|wd|phrase)|secret|token|_key$`)
	var check func(path string, spec argspec.Spec)
	check = func(path string, spec argspec.Spec) {
		names := map[string]bool{}
		for _, option := range spec.Options {
			where := path + "." + option.Name
			for _, name := range append([]string{option.Name}, option.Aliases...) {
				assert.False(t, names[name], "%s: %s is declared twice", path, name)
				names[name] = true
			}
			assert.NotEmpty(t, option.Doc, "%s is not described", where)
			assert.False(t, looksSecret.MatchString(option.Name) && !option.Secret && !option.NotSecret, "%s looks like a secret", where)
			// Proxmox drops the white space at the end of its notes.
			isFreeText := slices.Contains([]string{"description", "content", "stdin", "argv"}, option.Name) && !strings.HasPrefix(path, "proxmox")
			// So do the rules of ACLs and the ports of forwards.
			isTrimmed := strings.HasSuffix(path, "gress") || strings.HasSuffix(path, ".ports")
			assert.False(t, isFreeText && !isTrimmed && !option.Verbatim, "%s is free text, and must be Verbatim", where)
			if sub := option.Resolved().Sub; sub != nil {
				check(where, *sub)
			}
		}
	}
	seen := map[string]bool{}
	for _, m := range All() {
		assert.False(t, seen[m.Name], "%s is listed twice", m.Name)
		seen[m.Name] = true
		check(m.Name, m.New().Spec())
	}
}

// While a task waits for an operation, it can take up to 5 s longer to notice the silence.
func TestSilentServerFailsWithin30SecondsByDefault(t *testing.T) {
	for _, m := range All() {
		var patience any
		for _, option := range m.New().Spec().Options {
			if option.Name == "api_timeout" {
				patience = option.Default
			}
		}
		require.NotNil(t, patience, "%s has no api_timeout", m.Name)
		assert.LessOrEqual(t, patience, 25, m.Name)
	}
}

func TestImportsRunOneWay(t *testing.T) {
	const root = "github.com/brisk-virt/brisk.virt/"
	// A package may import those of a lower layer, and its own family.
	layer := func(path string) (family string, level int) {
		parts := append(strings.Split(strings.TrimPrefix(path, root), "/"), "")
		family = parts[0] + "/" + parts[1]
		switch {
		case family == "modules/cmd":
			return family, 8
		case family == "modules/":
			return family, 7
		case parts[0] == "modules":
			return family, 6
		case parts[0] != "pkg":
			return family, 9
		}
		return family, map[string]int{"lxd": 5, "libvirt": 5, "proxmox": 5, "fleet": 5, "inventory": 4, "module": 3, "argspec": 2, "hostlock": 1, "httpguard": 1}[parts[1]]
	}
	listing, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, root+"modules/...", root+"pkg/...").Output()
	require.NoError(t, err)
	for line := range strings.Lines(string(listing)) {
		paths := strings.Fields(line)
		family, level := layer(paths[0])
		for _, imported := range paths[1:] {
			if otherFamily, otherLevel := layer(imported); strings.HasPrefix(imported, root) && otherFamily != family {
				assert.Less(t, otherLevel, level, "%s must not import %s", paths[0], imported)
			}
		}
	}
}
