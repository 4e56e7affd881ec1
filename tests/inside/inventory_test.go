package inside_test

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/lab"
)

// listing is what ansible-inventory shows.
type listing struct {
	hosts map[string]map[string]any
	// groups has each group's hosts and children, in order.
	groups map[string][]string
	// members has only the hosts.
	members map[string][]string
	// said is the warnings and errors, on one line.
	said   string
	status int
}

// markedText is how ansible-inventory writes text that is no template.
var markedText = regexp.MustCompile(`\{\s*"__ansible_unsafe": ("(?:[^"\\]|\\.)*")\s*\}`)

// lister runs ansible-inventory.
type lister struct {
	t       *testing.T
	ansible lab.Ansible
	env     []string
}

// source writes a file for a plugin, which is given by its full name.
func source(t *testing.T, plugin string, options args) string {
	name := "test." + plugin[strings.LastIndex(plugin, ".")+1:] + ".yml"
	return writeFile(t, name, asJSON(t, harness.Task{Args: options}.With(args{"plugin": plugin}).Args))
}

func (l lister) try(sources ...string) (found listing) {
	output := filepath.Join(l.t.TempDir(), "output")
	cmd := harness.AnsibleCommand(l.t, l.ansible, "ansible-inventory", "--list", "--output", output)
	for _, source := range sources {
		cmd.Args = append(cmd.Args, "-i", source)
	}
	cmd.Env = slices.Concat(cmd.Env, []string{
		"ANSIBLE_COLLECTIONS_PATH=" + harness.Install(l.t, l.ansible), "ANSIBLE_INVENTORY_ENABLED=auto", "ANSIBLE_INVENTORY_UNPARSED_FAILED=true",
	}, l.env)
	found.said, found.status = harness.Output(l.t, cmd)
	if found.said = strings.Join(strings.Fields(found.said), " "); found.status != 0 {
		return found
	}
	text, err := os.ReadFile(output)
	require.NoError(l.t, err)
	var parsed map[string]struct {
		Hosts, Children []string
		Hostvars        map[string]map[string]any
	}
	require.NoError(l.t, json.Unmarshal(markedText.ReplaceAll(text, []byte("$1")), &parsed))
	found.hosts, found.groups, found.members = parsed["_meta"].Hostvars, map[string][]string{}, map[string][]string{}
	delete(parsed, "_meta")
	for name, group := range parsed {
		found.members[name] = slices.Sorted(slices.Values(group.Hosts))
		found.groups[name] = slices.Sorted(slices.Values(append(group.Hosts, group.Children...)))
	}
	return found
}

func (l lister) list(sources ...string) listing {
	l.t.Helper()
	found := l.try(sources...)
	require.Zero(l.t, found.status, found.said)
	return found
}

// both lists with our plugin and with its Python namesake.
func (l lister) both(python string, options args) (ours, theirs listing) {
	l.t.Helper()
	return l.list(source(l.t, "brisk.virt"+python[strings.LastIndex(python, "."):], options)), l.list(source(l.t, python, options))
}

// sameAs proves that the groups are equal, and that each of their variables is ours too.
func (l listing) sameAs(t *testing.T, theirs listing) {
	t.Helper()
	require.NotEmpty(t, theirs.hosts)
	assert.Equal(t, theirs.groups, l.groups)
	for host, vars := range theirs.hosts {
		for name, value := range vars {
			assert.Equal(t, value, l.hosts[host][name], "%s of %s", name, host)
		}
	}
}

func (l listing) names() []string { return slices.Sorted(maps.Keys(l.hosts)) }
