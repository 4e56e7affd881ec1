package fleet_test

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	libvirtmodules "github.com/brisk-virt/brisk.virt/modules/libvirt"
	lxdmodules "github.com/brisk-virt/brisk.virt/modules/lxd"
	proxmoxmodules "github.com/brisk-virt/brisk.virt/modules/proxmox"
	"github.com/brisk-virt/brisk.virt/tests/lab"
	"github.com/brisk-virt/brisk.virt/tests/pvesim"
)

func instanceWorld(t *testing.T, kind string) world {
	s := newInstanceSite(t, lab.NewServer(t, kind, lab.Options{}))
	s.run(
		"project create shop -c limits.instances=5", "project create lean -c features.images=false -c features.profiles=false",
		"image import "+lab.BusyboxImage(t)+" --alias base --alias true --project shop",
		"storage create tank dir", "storage volume create tank data size=64MiB", "storage volume snapshot "+map[string]string{lab.KindIncus: "create "}[kind]+"tank data",
		"storage volume create default data --project shop", "storage volume create tank disk --type=block size=16MiB",
		"network create inner ipv4.address=10.94.0.1/24 ipv6.address=none", "network unset inner ipv6.address", "network create lan --type=macvlan parent=inner",
		"network create bare ipv4.address=none ipv6.address=none", "network unset bare ipv4.address", "network unset bare ipv6.address",
		"storage set tank volume.snapshots.expiry=1d", "profile create small", "profile set small limits.memory=64MiB user.DB_PASSWORD="+secret,
		"profile device add default root disk path=/ pool=tank --project shop",
		"launch busybox web -p default -p small", "storage volume attach tank data web /mnt",
		"init base web --project shop", "init busybox no --project lean", "init --empty false --no-profiles -s tank", "copy false twin",
	)
	s.CLI(t, "config", "set", "web", "user.motd="+template, "cloud-init.user-data=#cloud-config\npassword: "+secret+"\n", "user.version=1.10", "user.garbled=a\u0085b")
	return world{site: s.site, sections: sectionsOf(lxdmodules.Backend()), empty: func() site {
		other := newInstanceSite(t, lab.NewServer(t, kind, lab.Options{Empty: true}))
		other.run("image import " + lab.BusyboxImage(t))
		return other.site
	}}
}

func libvirtWorld(t *testing.T) world {
	s := ownVirtSite(t)
	s.VirshXML(t, "net-define", `<network><name>lab</name><forward/><ip address='10.95.0.1' netmask='255.255.255.0'><dhcp>
		<range start='10.95.0.100' end='10.95.0.199'/></dhcp></ip></network>`)
	s.VirshXML(t, "net-define", "<network><name>off</name></network>")
	s.Virsh(t, strings.Join([]string{
		"net-start lab", "net-autostart lab", `net-update lab add ip-dhcp-host "<host mac='52:54:00:00:00:05' ip='10.95.0.5'/>" --live --config`,
		"pool-define-as vms dir --target " + s.dir + "/vms", "pool-start vms --build", "pool-autostart vms",
		"pool-define-as more dir --target " + s.dir + "/more", "pool-start more --build", "pool-define-as off dir --target " + s.dir + "/off",
		"vol-create-as vms base.qcow2 8M --format qcow2", "vol-create-as vms data 4096", "vol-create-as more data 0",
		"vol-create-as vms web.qcow2 16M --format qcow2 --backing-vol base.qcow2 --backing-vol-format qcow2",
		"vol-create-as more far.qcow2 8M --format qcow2 --backing-vol " + s.dir + "/vms/base.qcow2 --backing-vol-format qcow2",
	}, "; "))
	seed := exec.Command("sh", "-ec", `echo 'instance-id: web' >meta-data; printf '#cloud-config\npassword: %s\n' "$1" >user-data
		qemu-img create -q -f qcow2 -u -b gone.qcow2 -F qcow2 "${0%/*}/orphan.qcow2" 1M
		genisoimage -quiet -volid cidata -joliet -rock -o "$0" meta-data user-data`, s.dir+"/vms/seed.iso", secret)
	seed.Dir = t.TempDir()
	output, err := seed.CombinedOutput()
	require.NoError(t, err, "%s", output)

	s.VirshXML(t, "define", lab.IdleGuestXML("web", lab.GuestNIC("lab")+volumeDisk("vms", "web.qcow2", "qcow2", "vda")+fileDisk(s.dir+"/vms/data", "vdb")))
	s.VirshXML(t, "define", `<domain type='qemu'><name>desk</name><memory unit='GiB'>1</memory><os><type machine='q35'>hvm</type></os><devices>`+
		lab.GuestNIC("gone")+`<graphics type='vnc' passwd='s3cr3t'/><serial type='pty'/></devices></domain>`)
	s.Virsh(t, "start web; autostart web; desc desk --config --new-desc '"+template+"'")
	return world{site: s.site, sections: sectionsOf(libvirtmodules.Backend()), empty: func() site {
		// Both daemons see the same files, so the first must be done with them.
		s.Virsh(t, "destroy web")
		require.NoError(t, errors.Join(os.RemoveAll(s.dir+"/vms"), os.RemoveAll(s.dir+"/more")))
		other := ownVirtSite(t)
		return other.site
	}}
}

func proxmoxWorld(t *testing.T) world {
	newSite := func() proxmoxSite {
		s := newProxmoxSite(t)
		s.AddPool("shop")
		return s
	}
	s := newSite()
	type config = pvesim.Config
	s.AddVM(pvesim.Seed{ID: 300, Config: config{"name": "aged", "scsi0": "nfs:1,format=raw", "boot": "cdn", "bootdisk": "scsi0"}})
	s.AddVM(pvesim.Seed{ID: 9000, Config: config{"name": "golden", "template": "1", "scsi0": "nfs:4,format=qcow2", "ide2": "nfs:cloudinit"}})
	s.AddVM(pvesim.Seed{ID: 100, Status: pvesim.Running, Pool: "shop", Config: config{
		"name": "web", "description": template + "\nsecond line", "cores": "2", "cpulimit": "1.5", "memory": "1024", "onboot": "1", "kvm": "0", "tags": "a;b",
		"scsi0": "lvm:8,ssd=1,discard=on", "virtio1": "lvm:0.5", "ide2": "lvm:cloudinit", "sata0": "none,media=cdrom", "boot": "order=net0;scsi0",
		"net0": "virtio,bridge=vmbr0,tag=7", "ipconfig0": "ip=dhcp", "ciuser": "ops", "cipassword": secret, "nameserver": "192.0.2.1 192.0.2.2",
		"sshkeys": "ssh-ed25519%20AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAB%20ops%2B1%40example.org", "serial0": "socket",
	}})
	s.AddVM(pvesim.Seed{ID: 101, Node: "n2", Status: pvesim.Paused, Config: config{
		"name": "web", "bios": "ovmf", "efidisk0": "lvm:1,efitype=4m,pre-enrolled-keys=1", "tpmstate0": "lvm:1,version=v2.0", "smbios1": "serial=42", "numa": "1",
	}})
	s.AddVM(pvesim.Seed{ID: 102, Config: config{"memory": "64"}})
	s.AddVM(pvesim.Seed{ID: 103, Config: config{"name": "102"}})
	s.AddContainer(pvesim.Seed{ID: 104, Config: config{"hostname": "dns"}})
	return world{site: s.site, sections: sectionsOf(proxmoxmodules.Backend()), empty: func() site { return newSite().site }}
}
