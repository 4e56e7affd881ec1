package libvirtnet_test

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/tests/faults"
	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/lab"
)

func withPassword(password string) string {
	return "<metadata><app:sdn xmlns:app='urn:app'><app:password>" + password + "</app:password></app:sdn></metadata>"
}

// plant defines the network with a secret in it.
func (n network) plant() faults.Planted {
	password := faults.KnownBytes()
	plant := n.define(withPassword(password) + `<forward mode='bridge'/><bridge name='br-lan'/>`).inStored(password)
	plant.Secret = true
	return faults.Planted{"the metadata of " + n.name: plant}
}

func (n network) inStored(bytes string) faults.Plant {
	return faults.Plant{Bytes: bytes, Read: func() string { return regexp.MustCompile(bytes).FindString(n.status().Stored) }}
}

func (n network) definedGuest(interfaces string) string {
	name := n.name + "-stopped"
	n.daemon.VirshXML(n.t, "define", lab.IdleGuestXML(name, interfaces))
	n.t.Cleanup(func() { _ = n.daemon.Command("undefine", name).Run() })
	return name
}

func (n network) holdsFallback() bool {
	sum := sha256.Sum256([]byte(n.name))
	n.name = fmt.Sprintf("brisk-previous-%x", sum[:4])
	return n.status().Stored != ""
}

func TestSafetyANetworkInUseIsNeitherStoppedNorRemoved(t *testing.T) {
	n := parallel(t)
	// A generated name such as virbr1 could pass to another test's network, along with the guest that names it.
	bridge := `<bridge name='` + n.name + `'/>`
	n.start(bridge)
	byName, byBridge := n.idleGuest("-a", lab.GuestNIC(n.name)), n.idleGuest("-b", bridgeNIC(n.bridge()))
	ports := n.ports()
	for _, options := range []args{{"state": "absent"}, {"state": "inactive", "xml": n.xml(jumbo)}, {"command": "destroy"}, {"command": "undefine"}} {
		harness.Blocked(t, n.task(options), n.state, "in use by", byName, byBridge, "force: true")
	}
	n.converges(n.present(jumbo).With(args{"force": true}), "define")
	assert.Equal(t, ports, n.ports())
	assert.Contains(t, n.converges(n.task(args{"state": "absent", "force": true}), "stop", "undefine").Warnings(), byName)
	assert.Contains(t, n.daemon.Virsh(t, "domstate", byName), "paused")

	heir := newNetwork(t).start(bridge)
	assert.NotContains(t, heir.task(args{"state": "absent"}).Fails(t, byBridge).Msg(), byName)
}

func TestSafetyAStoppedGuestKeepsItsNetworkDefined(t *testing.T) {
	n := parallel(t).start("")
	for _, nic := range []string{lab.GuestNIC(n.name), bridgeNIC(n.bridge())} {
		guest := n.definedGuest(nic)
		n.task(args{"state": "inactive"}).OK(t)
		harness.Blocked(t, n.task(args{"state": "absent"}), n.state, "in use by", guest)
		n.daemon.Virsh(t, "undefine", guest)
	}
}

func TestSafetyAPortgroupInUseStays(t *testing.T) {
	const used = `<portgroup name='web'/>`
	n := parallel(t).define(used + `<portgroup name='idle'/>`)
	guest := n.definedGuest(strings.Replace(lab.GuestNIC(n.name), "<source ", "<source portgroup='web' ", 1))
	stopped := args{"state": "inactive"}
	n.converges(n.present(used).With(stopped), "define")
	harness.Blocked(t, n.present("").With(stopped), n.state, `portgroup "web"`, guest)
	n.converges(n.present("").With(stopped).With(args{"force": true}), "define")
}

func TestSafetyATransientGuestKeepsItsPortgroup(t *testing.T) {
	n := parallel(t).start(`<portgroup name='web'/>`)
	guest := n.idleGuest("-a", strings.Replace(lab.GuestNIC(n.name), "<source ", "<source portgroup='web' ", 1))
	harness.Blocked(t, n.present(""), n.state, `portgroup "web"`, guest)
}

func TestSafetyAGuestOnTheHostsBridgeIsNoUser(t *testing.T) {
	n := parallel(t)
	n.start(`<forward mode='bridge'/><bridge name='` + n.name + `'/>`).definedGuest(bridgeNIC(n.name))
	n.converges(n.task(args{"state": "absent"}), "stop", "undefine")
}

func TestSafetyAStopListsOrKeepsWhatIsOnlyLive(t *testing.T) {
	n := parallel(t).start(withDHCP(baseRange))
	n.daemon.Virsh(t, "net-update", n.name, "add", "ip-dhcp-host", n.expand(hostOne), "--live")
	assert.Len(t, n.task(args{"state": "inactive"}).InCheckMode().OK(t).Strings("diff", "before", "live_only"), 1)
	n.converges(n.present(withDHCP(baseRange)).With(args{"state": "inactive"}), "define", "stop")
	assert.Contains(t, n.status().Stored, n.expand(hostOne))

	transient := newNetwork(t).startTransient(jumbo)
	result := harness.Predicts(t, transient.task(args{"command": "stop"}), transient.state)
	assert.Equal(t, "absent", result.At("diff", "after", "state"))
	assert.Equal(t, "9000", result.At("diff", "before", "xml", "mtu/@size"))
}

func TestSafetyOnlyTheNetworkThatWasMeantIsRemoved(t *testing.T) {
	n := parallel(t).define("")
	other := newNetwork(t).define("")
	othersUUID := identity(other.status().Stored)[0]
	remove := n.task(args{"state": "absent", "xml": n.xml("")})
	remove.Env = n.daemon.Env()
	for phrase, options := range map[string]args{
		"make the names agree": {"xml": other.xml("")}, "the XML gives": {"xml": n.xml("<uuid>00000000-0000-0000-0000-000000000001</uuid>")},
		other.name:     {"state": "inactive", "xml": n.xml(othersUUID + jumbo)},
		"uri is blank": {"uri": ""}, "name is blank": {"name": ""},
	} {
		harness.Refuses(t, remove.With(options), n.state, phrase)
	}
	n.converges(remove, "undefine")
}

func TestSafetyThePreviousDefinitionOutlastsAnInterruptionAndACrash(t *testing.T) {
	t.Parallel()
	lab.OwnServers(t)
	const start = "procedure 39"
	for _, running := range []bool{false, true} {
		n := newNetwork(t)
		n.define(withPassword("hush") + `<bridge name='` + n.name + `'/>`)
		if running {
			n.task(args{"state": "present"}).OK(t)
		}
		before, task := n.status(), n.present(unstartable)
		rehearsal := faults.NewProxy(t, faults.Libvirt(n.daemon), nil)
		rehearsal.Route(task).Fails(t, "previous definition was restored")
		require.Equal(t, before, n.status())

		at := slices.Index(rehearsal.Calls(), start)
		faults.NewProxy(t, faults.Libvirt(n.daemon), func(call int) faults.Fault {
			return map[bool]faults.Fault{true: faults.Drop, false: faults.Pass}[call == at]
		}).Route(task).Fails(t)
		require.NotContains(t, fmt.Sprint(n.status()), "hush", "the interruption came too early")
		assert.NotContains(t, n.info().With(args{"name": nil}).OK(t).String(), "hush")
		n.daemon.Crash(t)

		task.Fails(t, "previous definition was restored")
		assert.Equal(t, before, n.status())
		assert.False(t, n.holdsFallback())
	}
}

func TestSafetyAFailedRestartKeepsAnEditThatTheTaskDidNotMake(t *testing.T) {
	n := parallel(t)
	// The edit gives up the bridge's name. If libvirt had chosen it, another test's network could get it during the restart.
	n.start("<bridge name='" + n.name + "'/>")
	n.define(identity(n.status().Stored)[0] + unstartable)
	before := n.status()
	n.task(args{"state": "present"}).With(always).Fails(t, "restored and is running")
	assert.Equal(t, before, n.status())
}

func TestSafetyANetworksSecretsStayHiddenAndStored(t *testing.T) {
	n := parallel(t)
	const options = `<options xmlns='http://libvirt.org/schemas/network/dnsmasq/1.0'><option value='dhcp-boot=http://pxe:hush2@boot/x'/></options>`
	define := func(xml any) harness.Task { return n.task(args{"state": "inactive", "xml": xml}) }
	created := n.converges(define(n.xml("<!-- ******** -->"+withPassword("hush1")+options)), "define")
	dump, info := n.task(args{"command": "get_xml"}).OK(t), n.info().OK(t)
	assert.NotContains(t, created.String()+dump.String()+info.String(), "hush")
	assert.Equal(t, n.status().Stored, onlyNetwork(t, n.info().With(args{"reveal": true}).OK(t))["xml"])

	n.unchanged(define(onlyNetwork(t, info)["stored_xml"]))
	edited := strings.Replace(fmt.Sprint(dump["get_xml"]), "</name>", "</name>"+jumbo, 1)
	n.converges(define(edited), "define")
	assert.Equal(t, 2, strings.Count(n.status().Stored, "hush"))
	assert.NotContains(t, n.converges(n.task(args{"state": "absent"}), "undefine").String(), "hush")
	harness.Refuses(t, define(edited), n.state, "placeholder")
}

func TestSafetyAddressesThatYAMLReadAsNumbersAreRefused(t *testing.T) {
	n := parallel(t)
	// YAML reads 52:54:00:12:34:56 as this number, in base 60.
	const retyped = 41135085296
	for key, subnet := range map[string][2]string{"mac": {"NET.0/24", "NET.5"}, "id": {"NET6::/64", "NET6::5"}} {
		reservation := args{"ip": n.expand(subnet[1]), key: retyped}
		spec := args{"subnets": []args{{"cidr": n.expand(subnet[0]), "reservations": []args{reservation}}}}
		harness.Refuses(t, n.task(args{"state": "inactive", "spec": spec}), n.state, key, "in quotes")
	}
}
