package libvirt_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/brisk-virt/brisk.virt/tests/faults"
	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/lab"
)

const emulatedTPM = "<tpm model='tpm-tis'><backend type='emulator'/></tpm>"

// plantFile puts bytes where only the daemon's namespace can see them.
func (s site) plantFile(path string) faults.Planted {
	s.Namespace.Run(s.t, "/bin/sh", "-ec", `mkdir -p "${0%/*}"; echo "$1" >"$0"`, path, faults.KnownBytes())
	return s.wholeFile(path)
}

func (s site) hasFile(path string) bool { return s.Namespace.Command("test", "-e", path).Run() == nil }

func (g guest) withTPM(device string) (stateFile string, planted faults.Planted) {
	lab.Need(g.t, lab.Program("swtpm_setup") != "", "swtpm")
	g.defined(device)
	stateFile = "/var/lib/libvirt/swtpm/" + strings.TrimSpace(g.Virsh(g.t, "domuuid", g.name)) + "/tpm2/planted"
	return stateFile, g.plantFile(stateFile)
}

func (g guest) uefiXML(inOS, devices string) string {
	_, err := os.Stat("/usr/share/OVMF")
	lab.Need(g.t, err == nil, "ovmf")
	return strings.Replace(g.xml(devices), "<os>", "<features><acpi/></features><os firmware='efi'>"+inOS, 1)
}

func TestSafetyUndefineKeepsTheTPMUnlessAsked(t *testing.T) {
	s := shared(t)
	for _, options := range []args{{}, {"force": true}, {"flags": "delete_volumes"}} {
		g := s.guest()
		_, planted := g.withTPM(emulatedTPM)
		result := harness.Converges(t, g.want(args{"command": "undefine"}).With(options), g.state)
		planted.Intact(t)
		assert.Contains(t, result.Warnings(), "TPM's state is kept")
		assert.Nil(t, result.At("diff", "before", "tpm"))
	}
	g := s.guest()
	stateFile, _ := g.withTPM(emulatedTPM)
	assert.NotNil(t, harness.Converges(t, g.want(args{"command": "undefine", "flags": "tpm"}), g.state).At("diff", "before", "tpm"))
	assert.False(t, s.hasFile(stateFile))
}

func TestSafetyStoppingATransientGuestListsWhatGoes(t *testing.T) {
	g := shared(t).guest()
	stateFile, planted := g.withTPM(emulatedTPM)
	g.started()
	harness.Blocked(t, g.want(args{"command": "undefine"}), g.state, "deletes its TPM's state when it stops")
	g.Virsh(t, "undefine", g.name)
	stop := g.want(args{"state": "destroyed"})
	harness.Blocked(t, stop, g.state, "transient", "flag tpm")
	planted.Intact(t)

	stop = stop.With(args{"flags": "tpm"})
	assert.Equal(t, "absent", stop.InCheckMode().OK(t)["status"])
	result := harness.Converges(t, stop, g.state)
	assert.Equal(t, "absent", result.At("diff", "after", "state"))
	assert.Equal(t, g.name, result.At("diff", "before", "xml", "name"))
	assert.NotNil(t, result.At("diff", "before", "tpm"))
	assert.False(t, g.hasFile(stateFile))
}

func TestSafetyRedefiningKeepsTheWayToTPMAndUEFIState(t *testing.T) {
	g := shared(t).guest()
	lab.Need(t, lab.Program("swtpm_setup") != "", "swtpm")
	const backend = "<backend type='emulator' version='1.2' persistent_state='yes'>"
	const key = "<encryption secret='6dd3e4a5-1d76-44ce-961f-f119f5aad935'/>"
	g.VirshXML(t, "define", g.uefiXML("<nvram>/srv/own.fd</nvram>", "<tpm model='tpm-tis'>"+backend+key+"</backend></tpm>"))
	harness.Converges(t, g.want(args{"command": "define", "xml": titled(g.uefiXML("<nvram/>", emulatedTPM))}), g.state)
	for _, kept := range []string{backend, key, "/srv/own.fd"} {
		assert.Contains(t, g.stored(), kept)
	}
}

func TestSafetyUEFIVariablesAreSettledBeforeAnyDiskGoes(t *testing.T) {
	s := shared(t)
	p := s.pool().started()
	own := p.put("own")
	g := s.guest()
	xml, variables := g.uefiXML("", disk(own, "vda", "")), "/var/lib/libvirt/qemu/nvram/"+g.name+"_VARS.fd"
	g.VirshXML(t, "define", xml)
	planted := s.plantFile(variables).With(s.wholeFile(own))
	task := g.want(args{"command": "undefine", "flags": "delete_volumes"})
	task.InCheckMode().Fails(t, "keep_nvram")
	planted.Intact(t, harness.Refuses(t, task, g.state, "keep_nvram"))
	assert.Contains(t, harness.Converges(t, g.want(args{"command": "undefine"}), g.state).Warnings(), "UEFI variables are kept")
	planted.Intact(t)

	g.VirshXML(t, "define", xml)
	twin := s.guest()
	twin.VirshXML(t, "define", twin.uefiXML("<nvram>"+variables+"</nvram>", ""))
	harness.Blocked(t, g.want(args{"command": "undefine", "force": true}), g.state, "in use by", twin.name)
	planted.Intact(t)

	twin.Virsh(t, "undefine", "--keep-nvram", twin.name)
	result := harness.Converges(t, task.With(args{"flags": "delete_volumes,nvram"}), g.state)
	assert.Contains(t, result.At("diff", "before", "nvram"), g.name+"_VARS.fd")
	assert.False(t, s.hasFile(variables) || s.hasFile(own))
}

func TestSafetyUndefineListsSavedMemoryAndSnapshots(t *testing.T) {
	s := shared(t)
	g := s.guest().defined(disk(s.pool().started().guestImage("a.qcow2"), "vda", "")).started().snapshot("s1")
	harness.Refuses(t, g.want(args{"command": "undefine"}), g.state, "snapshots_metadata")
	g.Virsh(t, "managedsave", g.name)
	harness.Refuses(t, g.want(args{"command": "undefine", "flags": "managed_save"}), g.state, "snapshots_metadata")
	result := harness.Converges(t, g.want(args{"command": "undefine", "force": true}), g.state)
	assert.Equal(t, true, result.At("diff", "before", "managed_save"))
	assert.Equal(t, []string{"s1"}, result.Strings("diff", "before", "snapshots"))
}

func TestSafetyOnlyTheGuestThatWasMeantIsEnded(t *testing.T) {
	g := shared(t).guest().defined("").started()
	otherUUID := strings.Replace(g.xml(""), "<os>", "<uuid>00000000-0000-0000-0000-000000000001</uuid><os>", 1)
	for _, command := range []string{"undefine", "destroy", "define"} {
		task := g.want(args{"command": command, "xml": titled(g.xml(""))})
		task.Env = g.Env()
		for phrase, options := range map[string]args{
			"make the names agree": {"xml": lab.IdleGuestXML("other", "")}, "another guest may be meant": {"xml": otherUUID},
			"uri is blank": {"uri": ""}, "name is blank": {"name": ""},
		} {
			harness.Refuses(t, task.With(options), g.state, phrase)
		}
	}
}
