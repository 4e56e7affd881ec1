package libvirt_test

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/beevik/etree"
	golibvirt "github.com/digitalocean/go-libvirt"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/domainxml"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/lab"
)

var mac = regexp.MustCompile(`52:54:00(:[0-9a-f]{2}){3}`)

func (s site) network(inside string) string {
	name := newName("net")
	s.VirshXML(s.t, "net-create", "<network><name>"+name+"</name>"+inside+"</network>")
	s.t.Cleanup(func() { s.try("net-destroy " + name) })
	return name
}

func forEachSample(t *testing.T, test func(g guest, xml string)) {
	t.Parallel()
	files, err := filepath.Glob("testdata/*.xml")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			s := shared(t)
			p := s.pool().started()
			p.put("a")
			p.put("b")
			xml := strings.NewReplacer("DIR", p.dir, "POOL", p.name, "NETWORK", s.network("")).Replace(string(read(t, file)))
			test(s.guest(), xml)
		})
	}
}

func TestSampleGuestsSettleStoppedAndRunning(t *testing.T) {
	forEachSample(t, func(g guest, xml string) {
		t := g.t
		result := harness.Converges(t, g.want(args{"command": "define", "xml": xml}), g.state)
		assert.NotContains(t, fmt.Sprint(result["diff"]), "hunter2")
		harness.Unchanged(t, g.want(args{"command": "define", "xml": g.stored()}), g.state)
		g.Virsh(t, "start", "--paused", g.name)
		task := g.want(args{"state": "paused", "xml": xml})
		result = harness.Unchanged(t, task, g.state)
		assert.Equal(t, false, result["restart_required"])
		assert.Empty(t, ownWarnings(result))
	})
}

// The daemon is the judge: taking away any one element or attribute must be
// noticed if it changes what the daemon stores, and only then.
func TestEveryRemovalIsJudgedAsTheDaemonDoes(t *testing.T) {
	lab.Slow(t)
	forEachSample(t, func(g guest, xml string) {
		t := g.t
		client, err := (&libvirt.Connection{URI: g.URI(), APITimeout: 300}).Connect(t.Context())
		require.NoError(t, err)
		defer client.Close()
		store := func(definition *etree.Element) (*etree.Element, error) {
			return libvirt.Get(t.Context(), client, func(rpc *libvirt.RPC) (*etree.Element, error) {
				handle, err := rpc.DomainDefineXML(xmldef.Format(definition))
				if err != nil {
					return nil, err
				}
				text, err := rpc.DomainGetXMLDesc(handle, golibvirt.DomainXMLInactive|golibvirt.DomainXMLSecure)
				require.NoError(t, err)
				return xmldef.ParseDump(text, "domain")
			})
		}
		whole, err := xmldef.Parse(xml, "domain")
		require.NoError(t, err)
		variants := removals(whole)
		xmldef.Ensure(whole, "name").SetText(g.name)
		original, err := store(whole)
		require.NoError(t, err)
		for what, wish := range variants {
			if senseless.MatchString(what) {
				continue
			}
			xmldef.Ensure(wish, "name").SetText(g.name)
			definition, changes, err := domainxml.Reconcile(original, wish)
			require.NoError(t, err)
			stored, err := store(definition)
			if err != nil {
				continue // not a valid definition
			}
			differs := !domainxml.SameDump(stored, original)
			if len(changes) > 0 || !leftToLibvirt.MatchString(what) {
				assert.Equal(t, differs, len(changes) > 0, "without %s: %v", what, changes)
			}
			_, changes, _ = domainxml.Reconcile(stored, wish)
			assert.Empty(t, changes, "without %s it does not settle", what)
			_, changes, _ = domainxml.Reconcile(stored, whole)
			assert.True(t, !differs || len(changes) > 0 || leftToLibvirt.MatchString(what), "putting %s back goes unnoticed", what)
		}
	})
}

var (
	// leftToLibvirt matches what libvirt fills in when it is left out, so that the stored value is as good as any.
	leftToLibvirt = regexp.MustCompile(`/devices/(controller|video/model|serial/target|interface/address)`)
	// senseless matches what libvirt's schema requires. If it is left out, libvirt's parser only guesses.
	senseless = regexp.MustCompile(`/(interface|serial)/@type|/numa/cell( |/@cpus)|/system/entry|suspend-to-mem/@`)
)

func removals(root *etree.Element) map[string]*etree.Element {
	all := map[string]*etree.Element{}
	for i, element := range root.FindElements(".//*") {
		without := root.Copy()
		doomed := without.FindElements(".//*")[i]
		doomed.Parent().RemoveChild(doomed)
		all[fmt.Sprintf("%s (%d)", element.GetPath(), i)] = without
		for _, attr := range element.Attr {
			if attr.Space == "" {
				without = root.Copy()
				without.FindElements(".//*")[i].RemoveAttr(attr.Key)
				all[fmt.Sprintf("%s/@%s (%d)", element.GetPath(), attr.Key, i)] = without
			}
		}
	}
	return all
}

func TestRedefiningKeepsTheGuestsIdentity(t *testing.T) {
	s := shared(t)
	for _, machine := range [][2]string{{"pc-i440fx-6.2", "pc"}, {"pc-q35-6.2", "q35"}} {
		g := s.guest()
		define := func(machine, devices string) harness.Task {
			return g.want(args{"command": "define", "xml": strings.Replace(g.xml(devices), "<type ", "<type machine='"+machine+"' ", 1)})
		}
		nic := func(network string) string {
			return regexp.MustCompile(`(?s)<mac [^>]*>\s*<source network='` + network + `'.*?</interface>`).FindString(g.stored())
		}
		define(machine[0], lab.GuestNIC("a")+lab.GuestNIC("b")).OK(t)
		identity, a, b := uuid.FindString(g.stored()), nic("a"), nic("b")
		require.Contains(t, b, "slot=")

		result := harness.Converges(t, define(machine[1], disk("/nonexistent", "vda", "")+lab.GuestNIC("new")+lab.GuestNIC("b")+lab.GuestNIC("a")), g.state)
		assert.Equal(t, "domain definition changed", result["change_reason"])
		assert.Empty(t, result.At("diff", "before"), "the diff holds only what was added")
		assert.Equal(t, []string{identity, a, b}, []string{uuid.FindString(g.stored()), nic("a"), nic("b")})
		assert.Contains(t, g.stored(), machine[0])

		harness.Converges(t, define(machine[1], lab.GuestNIC("moved")+lab.GuestNIC("b")+lab.GuestNIC("new")+"<graphics type='vnc'/>"), g.state)
		assert.Equal(t, mac.FindString(a), mac.FindString(nic("moved")))
	}
}

func TestDevicesKeepTheirSlots(t *testing.T) {
	s := shared(t)
	rootPorts := "<controller type='pci' model='pcie-root'/>" + strings.Repeat("<controller type='pci' model='pcie-root-port'/>", 10)
	for _, board := range [][2]string{{"pc", ""}, {"q35", ""}, {"q35", rootPorts}} {
		g := s.guest()
		devices := board[1] + disk("/nonexistent", "vda", "") + disk("/missing", "sda", "") + "<rng model='virtio'><backend model='random'/></rng>"
		define := func(devices string) harness.Task {
			return g.want(args{"command": "define", "xml": strings.Replace(g.xml(devices), "<type ", "<type machine='"+board[0]+"' ", 1)})
		}
		slots := func() (slots []string) {
			stored, err := xmldef.ParseDump(g.stored(), "domain")
			require.NoError(t, err)
			for _, address := range stored.FindElements("devices/*/address[@type='pci']") {
				slots = append(slots, address.Parent().Tag+address.Parent().SelectAttrValue("type", "")+xmldef.Format(address))
			}
			return slots
		}
		define(devices).OK(t)
		before := slots()
		harness.Converges(t, define(lab.GuestNIC("a")+lab.GuestNIC("b")+"<video/>"+devices), g.state)
		if board[0] == "pc" {
			// The video card takes slot 2.
			before = slices.DeleteFunc(before, func(slot string) bool { return strings.Contains(slot, `slot="0x02"`) })
		}
		after := slots()
		assert.Empty(t, slices.DeleteFunc(before, func(slot string) bool { return slices.Contains(after, slot) }), board)
	}
}

func TestWhatLibvirtDropsIsAWarningAndNoChange(t *testing.T) {
	devices := disk("/nonexistent", "vda", "")
	g := shared(t).guest().defined(devices)
	task := g.want(args{"command": "define", "xml": g.xml(devices + "<grafics type='vnc' passwd='hunter2'/>")})
	first := task.OK(t)
	assert.False(t, first.Changed())
	for _, result := range []harness.Result{first, harness.Unchanged(t, task, g.state), task.InCheckMode().OK(t)} {
		assert.Contains(t, result.Warnings(), "devices/grafics")
	}
	harness.Unchanged(t, g.want(args{"command": "define", "xml": g.xml(devices + "<grafics type='vnc' passwd='other'/>")}), g.state)

	edit := harness.Converges(t, g.want(args{"command": "define", "xml": g.xml(devices + "<grafics type='vnc' passwd='x'/><sound model='ac97'/>")}), g.state)
	assert.Equal(t, map[string]any{"devices/sound": "<sound model='ac97'/>"}, edit.At("diff", "after", "xml"))
}

func TestAGuestMovesToAutomaticFirmware(t *testing.T) {
	g := shared(t).guest()
	t.Cleanup(func() { g.try("undefine --nvram " + g.name) })
	with := func(os string) harness.Task {
		return g.want(args{"command": "define", "xml": strings.NewReplacer("<os>", os, "</os>", "</os><features><acpi/></features>").Replace(g.xml(""))})
	}
	with(`<os><loader readonly='yes' type='pflash'>/usr/share/OVMF/OVMF_CODE_4M.fd</loader>
		<nvram template='/usr/share/OVMF/OVMF_VARS_4M.fd'>/var/lib/libvirt/` + g.name + `.fd</nvram>`).OK(t)
	// The newest libvirt has noted by itself that the firmware is one of those that it would pick.
	assert.Equal(t, lab.VersionsOf(t) == lab.Installed, harness.Settles(t, with("<os firmware='efi'>"), g.state).Changed())
	assert.Contains(t, g.stored(), "/var/lib/libvirt/"+g.name+".fd")
}

func TestRestartRequired(t *testing.T) {
	s := shared(t)
	first := disk(s.pool().started().put("a"), "vda", "")
	g := s.guest().defined(first).started()
	id := g.Virsh(t, "domid", g.name)
	// The sound card must not take the slot of the disk that comes back with it.
	for i, xml := range []string{
		strings.Replace(g.xml(first), ">16<", ">32<", 1), g.xml(""), g.xml(first + "<sound model='ac97'/>"),
		strings.Replace(g.xml(first), "<os>", "<title>new</title><os>", 1),
	} {
		pending := i < 3
		task := g.want(args{"state": "running", "xml": xml})
		assert.Equal(t, pending, task.InCheckMode().OK(t)["restart_required"], xml)
		assert.Equal(t, pending, harness.Converges(t, task, g.state)["restart_required"], xml)
		assert.Equal(t, pending, task.OK(t)["restart_required"], xml)
	}
	assert.Equal(t, id, g.Virsh(t, "domid", g.name), "it was restarted")
	assert.Equal(t, false, g.want(args{"state": "destroyed", "xml": g.xml("")}).OK(t)["restart_required"])
	assert.Equal(t, false, g.want(args{"state": "running", "xml": g.xml("")}).OK(t)["restart_required"])
}
