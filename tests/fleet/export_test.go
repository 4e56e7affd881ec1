package fleet_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/pkg/fleet"
	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/lab"
)

const (
	secret = "s3cr3t-in-the-export"
	// template must come back as it is, and would fail the play if Ansible took it for one.
	template = "{{ undefined_on_purpose }} {% if %}"
)

// world is a server that was filled with its own tools. Its empty function returns a second server that has only the images.
type world struct {
	site
	empty func() site
	// sections lists the back end's kinds, of which the server must have all.
	sections []string
}

func sectionsOf[C any](backend fleet.Backend[C]) (sections []string) {
	for _, kind := range backend.Kinds {
		sections = append(sections, kind.Section)
	}
	return sections
}

func worlds(t *testing.T) map[string]func(*testing.T) world {
	all := map[string]func(*testing.T) world{"libvirt": libvirtWorld, "proxmox": proxmoxWorld}
	for _, kind := range lab.Kinds(t) {
		all[kind] = func(t *testing.T) world { return instanceWorld(t, kind) }
	}
	return all
}

func TestExportKeepsItsTwoLaws(t *testing.T) {
	t.Parallel()
	for name, build := range worlds(t) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := build(t)
			hidden, revealed := w.export(nil), w.export(args{"reveal": true})
			require.ElementsMatch(t, w.sections, keysOf(revealed), "the server needs an object of every kind")
			assert.NotContains(t, fmt.Sprint(hidden), secret)
			assert.NotEqual(t, hidden, revealed)
			assert.NotRegexp(t, `volatile\.|image\.os|uuid|vmgenid|type='pci'|vm-\d+-disk|<capacity unit='bytes'>[1-9]`, fmt.Sprint(revealed))
			t.Logf("%s", harness.Result(revealed))

			harness.Unchanged(t, w.fleet(hidden), w.state)
			harness.Unchanged(t, w.fleet(revealed), w.state)
			runAsPlaybook(t, w.site)

			other := w.empty()
			harness.Refuses(t, other.fleet(hidden), other.state, "placeholder")
			other.convergesWhole(other.fleet(revealed))
			assert.Equal(t, revealed, other.export(args{"reveal": true}))
		})
	}
}

// runAsPlaybook writes the server to a file with the shipped playbook, and runs that.
func runAsPlaybook(t *testing.T, s site) {
	ansibles := []lab.Ansible{lab.AnyAnsible(t)}
	if !testing.Short() && s.prefix == "proxmox" {
		ansibles = lab.Ansibles(t)
	}
	for _, ansible := range ansibles {
		file, before := filepath.Join(t.TempDir(), "server.yml"), s.state()
		written := harness.Playbook(t, harness.Play{Ansible: ansible, File: "brisk.virt.export", Args: []string{"--diff", "-v"},
			Vars: args{"server": s.prefix, "dest": file, "options": s.login, "reveal": true}})
		require.Zero(t, written.Status, written.Output)
		assert.NotContains(t, written.Output, secret)
		// Ansible 2.14 warns of every playbook in a collection.
		expected := strings.NewReplacer(`[WARNING]: volume "orphan.qcow2"`, "", "[WARNING]: running playbook inside", "")
		assert.NotContains(t, expected.Replace(written.Output), "WARNING")
		info, err := os.Stat(file)
		require.NoError(t, err)
		assert.Equal(t, fs.FileMode(0o600), info.Mode())
		text, err := os.ReadFile(file)
		require.NoError(t, err)
		require.Contains(t, string(text), template)

		var credentials []string
		for option, variable := range map[string]string{"api_token_id": "PROXMOX_TOKEN_ID", "api_token_secret": "PROXMOX_TOKEN_SECRET"} {
			if value, given := s.login[option]; given {
				assert.NotContains(t, string(text), option)
				credentials = append(credentials, fmt.Sprint(variable, "=", value))
			}
		}
		again := harness.Playbook(t, harness.Play{Ansible: ansible, File: file, Env: credentials})
		require.Zero(t, again.Status, again.Output)
		assert.Zero(t, again.Changed, again.Output)
		assert.Equal(t, before, s.state())
	}
}

func TestExportOfOneProject(t *testing.T) {
	t.Parallel()
	s := newInstanceSite(t, lab.NewServer(t, lab.KindLXD, lab.Options{}))
	s.run("init --empty outside", "project create shop", "init --empty inside --project shop -s default")
	exported := s.export(args{"project": "shop"})
	assert.Equal(t, "shop", exported["project"])
	assert.Equal(t, []string{"inside", "lxdbr0", "shop"}, slices.Concat(keysOf(exported["instances"]), keysOf(exported["networks"]), keysOf(exported["projects"])))
	harness.Unchanged(t, s.fleet(exported), s.state)
	s.task("export", args{"project": "nope"}).Fails(t, `project "nope" does not exist`)
}

func TestExportOfGuestsThatOtherToolsWrote(t *testing.T) {
	lab.Slow(t)
	t.Parallel()
	files, _ := filepath.Glob(filepath.Join(os.Getenv("BRISK_GUEST_SAMPLES"), "*.xml"))
	if len(files) == 0 {
		lab.LeaveOut(t, "the export of other tools' guests, for want of BRISK_GUEST_SAMPLES")
	}
	s, other := ownVirtSite(t), ownVirtSite(t)
	// They are only defined, since they name hosts and devices that are not ours. The newest daemon refuses some.
	_ = s.Command("define " + strings.Join(files, "; define ")).Run()
	exported := s.export(args{"reveal": true})
	require.Greater(t, len(keysOf(exported["guests"])), len(files)*9/10)
	harness.Unchanged(t, s.fleet(s.export(nil)), s.state)
	other.fleet(exported).OK(t)
	again := other.export(args{"reveal": true})
	for name, entry := range exported["guests"].(args) {
		assert.Equal(t, entry.(args)["xml"], harness.Result(again).At("guests", name, "xml"), name)
	}
}
