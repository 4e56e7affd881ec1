package libvirt_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/brisk-virt/brisk.virt/tests/faults"
	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/lab"
)

// onEveryLibvirt runs a slow test on the installed daemon and on the newest.
func onEveryLibvirt(t *testing.T, test func(t *testing.T)) {
	lab.Slow(t)
	t.Parallel()
	for _, versions := range []lab.Versions{lab.Installed, lab.Newest} {
		t.Run(string(versions), func(t *testing.T) {
			lab.Use(t, versions)
			test(t)
		})
	}
}

func TestUEFIGuestBootsAndChangesItsFirmware(t *testing.T) {
	onEveryLibvirt(t, func(t *testing.T) {
		s := shared(t)
		network := s.network("<ip address='10.83.0.1' prefix='24'><dhcp><range start='10.83.0.10' end='10.83.0.99'/></dhcp></ip>")
		g := s.guest()
		t.Cleanup(func() { g.try("destroy "+g.name, "undefine --nvram "+g.name) })
		with := func(secureBoot string) args {
			return args{"xml": strings.NewReplacer(">160<", ">256<", "<type arch='x86_64'>", "<type arch='x86_64' machine='q35'>",
				"<os>", "<os firmware='efi'><firmware><feature enabled='"+secureBoot+"' name='secure-boot'/></firmware>",
			).Replace(lab.GuestXML(t, g.name, lab.GuestNIC(network)))}
		}
		run := g.want(args{"state": "running", "wait_for_ip": true}).With(with("no"))
		assert.Contains(t, harness.Converges(t, run, g.state)["ip_address"], "10.83.0.")
		assert.Equal(t, false, run.OK(t)["restart_required"])

		assert.Equal(t, true, harness.Converges(t, g.want(args{"command": "define"}).With(with("yes")), g.state)["restart_required"])
		g.startedAnew()
		assert.Contains(t, g.Virsh(t, "dumpxml", g.name), "secure='yes'")
		assert.Equal(t, false, harness.Unchanged(t, g.want(args{"command": "define"}).With(with("yes")), g.state)["restart_required"])
	})
}

func TestRealCloudInitReadsTheSeed(t *testing.T) {
	lab.Slow(t)
	s := shared(t)
	network := s.network("<ip address='10.84.0.1' prefix='24'><dhcp><range start='10.84.0.10' end='10.84.0.99'/></dhcp></ip>")
	p, g := s.pool().started(), s.guest()
	p.present("seed.iso", args{"cloudinit_config": args{
		"METADATA":       args{"instance-id": "i-1", "local-hostname": "from-cloud-init"},
		"NETWORK_CONFIG": args{"version": 2, "ethernets": args{"eth0": args{"dhcp4": true, "mtu": 1400}}},
		"USERDATA": args{
			"write_files": []args{{"path": "/note", "content": faults.AwkwardText, "permissions": "0640"}},
			"runcmd":      []string{"{ stat -c mode=%a /note; grep mtu /etc/network/interfaces.d/*; cat /note; } | base64 -w0 >/report"},
		},
	}}).OK(t)
	console := p.path("console")
	xml := lab.CloudInitGuestXML(t, g.name, lab.GuestNIC(network)+
		"<disk type='file' device='cdrom'><source file='"+p.path("seed.iso")+"'/><target dev='sda' bus='scsi'/></disk><controller type='scsi' model='virtio-scsi'/>"+
		"<serial type='file'><source path='"+console+"'/></serial>")
	g.want(args{"state": "running", "xml": xml, "wait_for_ip": true, "ip_timeout": 540}).OK(t)
	assert.Contains(t, g.Virsh(t, "net-dhcp-leases", network), "from-cloud-init", string(read(t, console)))
	assert.Equal(t, "mode=640\n    mtu 1400\n"+faults.AwkwardText, lab.CloudInitReport(t, read(t, console)))
}
