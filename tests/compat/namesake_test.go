package compat

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/modules"
	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/lab"
)

type pythonOption struct {
	Type, Elements string
	Required       bool
	Default        any
	Choices        any
	Aliases        []string
	Suboptions     map[string]pythonOption
}

type namesake struct {
	Doc      struct{ Options map[string]pythonOption }
	Examples string
}

func namesakes(t *testing.T) (docs map[string]namesake) {
	call := []string{"--json"}
	for _, m := range modules.All() {
		if m.Replaces != "" {
			call = append(call, m.Replaces)
		}
	}
	output, err := harness.AnsibleCommand(t, lab.CurrentAnsible(t), "ansible-doc", call...).Output()
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(output, &docs))
	require.Len(t, docs, len(call)-1)
	return docs
}

// differences says, by option, how ours differs from the Python module's.
func differences(prefix string, python map[string]pythonOption, spec argspec.Spec) map[string][]string {
	found := map[string][]string{}
	ours := map[string]argspec.Option{}
	for _, option := range spec.Options {
		for _, name := range append([]string{option.Name}, option.Aliases...) {
			ours[name] = option.Resolved()
		}
		if _, known := python[option.Name]; !known {
			found[prefix+option.Name] = []string{"new"}
		}
	}
	for name, theirs := range python {
		differs := func(format string, values ...any) {
			found[prefix+name] = append(found[prefix+name], fmt.Sprintf(format, values...))
		}
		option, exists := ours[name]
		if !exists {
			differs("missing")
			continue
		}
		for _, alias := range theirs.Aliases {
			if ours[alias].Name != option.Name {
				differs("lacks the alias %s", alias)
			}
		}
		if kind := strings.Replace(theirs.Type, "string", "str", 1); kind != string(option.Type) && (kind != "" || option.Type != argspec.Str) {
			differs("type %s, not %s", option.Type, kind)
		}
		if theirs.Elements != "" && theirs.Elements != string(option.Elements) {
			differs("elements %s, not %s", option.Elements, theirs.Elements)
		}
		if len(option.Aliases) > len(theirs.Aliases) {
			differs("has more aliases")
		}
		if option.Required != theirs.Required {
			differs("required is %t", option.Required)
		}
		if fmt.Sprint(option.Default) != fmt.Sprint(theirs.Default) {
			differs("default %v, not %v", option.Default, theirs.Default)
		}
		choices := choicesOf(theirs)
		if len(choices) != len(option.Choices) {
			differs("choices %v", option.Choices)
		}
		for _, choice := range choices {
			if len(option.Choices) > 0 && !slices.ContainsFunc(option.Choices, func(c any) bool { return fmt.Sprint(c) == choice }) {
				differs("lacks the choice %s", choice)
			}
		}
		if option.Sub != nil {
			for path, how := range differences(prefix+name+".", theirs.Suboptions, *option.Sub) {
				found[path] = how
			}
		}
	}
	return found
}

func choicesOf(option pythonOption) (choices []string) {
	if described, ok := option.Choices.(map[string]any); ok {
		return sortedKeys(described)
	}
	list, _ := option.Choices.([]any)
	for _, choice := range list {
		choices = append(choices, fmt.Sprint(choice))
	}
	return choices
}

// isListed looks for a table row with the module in its first cell and the option in its second.
func isListed(manual, name, option string) bool {
	for line := range strings.Lines(manual) {
		cells := strings.Split(line, "|")
		family, _, _ := strings.Cut(name, "_")
		if len(cells) > 3 && strings.Contains(cells[2], "`"+option+"`") &&
			(strings.Contains(cells[1], "`"+name+"`") || strings.Contains(cells[1], "`"+family+"*`") || strings.Contains(cells[1], "`"+family+"_*`")) {
			return true
		}
	}
	return false
}

func TestDropIns(t *testing.T) {
	docs := namesakes(t)
	manual, err := os.ReadFile(filepath.Join(lab.Root(), "docs/migrating.md"))
	require.NoError(t, err)
	for _, m := range modules.All() {
		if m.Replaces == "" {
			continue
		}
		t.Run(m.Name, func(t *testing.T) {
			python := docs[m.Replaces]
			require.NotEmpty(t, python.Doc.Options)
			found := differences("", python.Doc.Options, m.New().Spec())
			for _, option := range sortedKeys(found) {
				assert.True(t, isListed(string(manual), m.Name, option), "docs/migrating.md does not list %s: %s", option, strings.Join(found[option], ", "))
			}

			calls := callsIn(t, python.Examples, m.Replaces, m.Name)
			require.NotEmpty(t, calls)
			for _, args := range calls {
				if mended := mendExample(m.Name, args); mended != nil {
					assert.Error(t, validate(m, args, false), "%v", args)
					args = mended
				}
				assert.NoError(t, validate(m, args, false), "%v", args)
			}
		})
	}
}

// mendExample corrects an example that the Python module itself would refuse. It returns nil for any other.
func mendExample(name string, example map[string]any) map[string]any {
	mended := maps.Clone(example)
	switch {
	case example["node"] == nil && (name == "proxmox_storage_contents_info" || name == "proxmox_kvm" && example["archive"] != nil):
		mended["node"] = "n1"
	case (name == "proxmox" || name == "proxmox_template") && example["api_password"] == nil && example["api_token_id"] == nil:
		mended["api_password"] = "from the environment"
	case name == "proxmox_backup" && example["backup-mode"] != nil:
		mended["backup_mode"], mended["vmids"] = example["backup-mode"], example["vmid"]
		delete(mended, "backup-mode")
		delete(mended, "vmid")
	default:
		return nil
	}
	return mended
}

func TestDifferencesAreNoticed(t *testing.T) {
	python := map[string]pythonOption{
		"gone": {}, "same": {Type: "int", Default: 1.0},
		"other": {Type: "int", Default: 1, Choices: []any{1, 2}, Aliases: []string{"o"}},
	}
	assert.Equal(t, map[string][]string{
		"gone":  {"missing"},
		"new":   {"new"},
		"other": {"lacks the alias o", "type str, not int", "required is true", "default <nil>, not 1", "choices [1]", "lacks the choice 2"},
	}, differences("", python, argspec.Spec{Options: []argspec.Option{
		{Name: "same", Type: argspec.Int, Default: 1}, {Name: "other", Required: true, Choices: []any{"1"}}, {Name: "new"},
	}}))
}

func TestTheManualsRenameCoversEveryDropIn(t *testing.T) {
	manual, err := os.ReadFile(filepath.Join(lab.Root(), "docs/migrating.md"))
	require.NoError(t, err)
	_, command, _ := strings.Cut(string(manual), "```sh\n")
	command, _, _ = strings.Cut(command, "\n")
	const others = "community.libvirt.libvirt_qemu\ncommunity.libvirt.virt_install:\ncommunity.proxmox.proxmox_backup_info:\n" +
		"group/community.proxmox.proxmox:\n"
	before, after := others+"community.general.proxmox_kvm:\n", others+"brisk.virt.proxmox_kvm:\n"
	for _, plugin := range []string{"general.lxd", "general.incus", "libvirt.libvirt", "proxmox.proxmox"} {
		before, after = before+"plugin: community."+plugin+"\n", after+"plugin: brisk.virt"+filepath.Ext(plugin)+"\n"
	}
	for _, m := range modules.All() {
		if m.Replaces != "" {
			before, after = before+m.Replaces+":\n", after+"brisk.virt."+m.Name+":\n"
		}
	}
	play := filepath.Join(t.TempDir(), "my play.yml")
	require.NoError(t, os.WriteFile(play, []byte(before), 0o600))
	rename := exec.Command("sh", "-c", command)
	rename.Dir = filepath.Dir(play)
	output, err := rename.CombinedOutput()
	require.NoError(t, err, "%s", output)
	renamed, err := os.ReadFile(play)
	require.NoError(t, err)
	assert.Equal(t, after, string(renamed))
}
