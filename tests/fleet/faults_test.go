package fleet_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/canonical/lxd/shared/api"

	"github.com/brisk-virt/brisk.virt/tests/faults"
	"github.com/brisk-virt/brisk.virt/tests/lab"
	"github.com/brisk-virt/brisk.virt/tests/pvesim"
)

var serial atomic.Int64

func unique() string { return fmt.Sprintf("f%04dx", serial.Add(1)) }

func TestFaults(t *testing.T) {
	t.Parallel()
	scenarios := []faults.Scenario{
		{Module: "virt_fleet", Name: "define", Crash: true, Setup: libvirtFleetCase},
		{Module: "proxmox_fleet", Name: "create and prune", Crash: true, RefusalAfterCrash: `is locked \(.*qm unlock|empty remainder`, Setup: proxmoxFleetCase},
		{Module: "proxmox_export", Name: "read", Setup: proxmoxExportCase},
	}
	// An export reads all of a server, so nothing else may be at work there.
	lab.BeyondQuickTier(t)
	daemon := sync.OnceValue(func() *lab.Libvirtd { return lab.NewLibvirt(t, lab.LibvirtOptions{}) })
	scenarios = append(scenarios, faults.Scenario{Module: "virt_export", Name: "read", Setup: func(t *testing.T) faults.Case {
		return libvirtExportCase(newVirtSite(t, daemon()))
	}})
	for module, server := range map[string]func(lab.T) *lab.Server{"lxd_export": lab.LXD, "incus_export": lab.Incus} {
		scenarios = append(scenarios, faults.Scenario{Module: module, Name: "read", Setup: func(t *testing.T) faults.Case {
			return instanceExportCase(newInstanceSite(t, server(t)))
		}})
	}
	faults.Run(t, scenarios)
}

// plantInProfile plants a secret in a new profile. That adds no API call, since the profiles come in one listing.
func (s instanceSite) plantInProfile() faults.Planted {
	name, known := unique(), faults.KnownBytes()
	s.Query(s.t, "POST", "/1.0/profiles", args{"name": name, "config": args{"user.password": known}}, nil)
	return faults.Planted{"profile " + name: {Bytes: known, Secret: true, Read: func() string {
		var profile api.Profile
		s.Query(s.t, "GET", "/1.0/profiles/"+name, nil, &profile)
		return profile.Config["user.password"]
	}}}
}

func instanceExportCase(s instanceSite) faults.Case {
	return faults.Case{
		Server: s.proxy, Task: s.task("export", nil), State: func() any { return s.listing("storage-pools") }, Planted: s.plantInProfile(),
		Meddlings: []faults.Meddling{{Name: "a secret is added", Do: s.plantInProfile}},
	}
}

// plantInGuest defines a guest with a console password.
func (s virtSite) plantInGuest(name string) faults.Planted {
	known := faults.KnownBytes()[7:15] // VNC takes eight letters
	s.VirshXML(s.t, "define", lab.IdleGuestXML(name, "<graphics type='vnc' passwd='"+known+"'/>"))
	return s.password(name, known)
}

func (s virtSite) password(guest, known string) faults.Planted {
	return faults.Planted{"guest " + guest: {Bytes: known, Secret: true, Read: func() string {
		_, rest, _ := strings.Cut(s.Virsh(s.t, "dumpxml --security-info "+guest), "passwd='")
		found, _, _ := strings.Cut(rest, "'")
		return found
	}}}
}

var exportedGuest sync.Once

func libvirtExportCase(s virtSite) faults.Case {
	const known = "exp0rted"
	exportedGuest.Do(func() {
		s.VirshXML(s.t, "define", lab.IdleGuestXML("only", "<graphics type='vnc' passwd='"+known+"'/>"))
	})
	return faults.Case{
		Server: s.proxy, Task: s.task("export", nil), State: func() any { return s.Virsh(s.t, "domstate only") }, Planted: s.password("only", known),
		Meddlings: []faults.Meddling{{Name: "a secret is added", Do: func() faults.Planted { return s.plantInGuest(unique()) }}},
	}
}

func libvirtFleetCase(t *testing.T) faults.Case {
	s, name := newVirtSite(t, lab.Libvirt(t)), unique()
	graphics := "<graphics type='vnc'/>"
	task := s.fleet(args{"name": name, "parallel": 1, "networks": args{name: args{"xml": cheapNetwork, "state": "inactive"}},
		"guests": args{name: args{"xml": lab.IdleGuestXML(name, graphics+lab.GuestNIC(name))}}})
	chosen := regexp.MustCompile(name + `( \w+)?|<uuid>.*|52:54:00[\w:]*| passwd='\w*'`)
	return faults.Case{
		Server: s.proxy, Task: task, Planted: s.plantInGuest(unique()),
		State: func() any {
			dumps, _ := s.Command("net-dumpxml " + name + "; dumpxml " + name).Output() // they may not exist
			return chosen.ReplaceAllString(string(dumps), "")
		},
		Meddlings: []faults.Meddling{{Name: "defined by hand", Do: func() faults.Planted { return s.plantInGuest(name) }}},
	}
}

func (s proxmoxSite) plantInVM(id int, name string) faults.Planted {
	s.AddVM(pvesim.Seed{ID: id, Config: pvesim.Config{"name": name, "scsi0": "lvm:1"}})
	return faults.Planted{"VM " + name: {Bytes: s.Disk(id, "scsi0").Data, Read: func() string { return s.Disk(id, "scsi0").Data }}}
}

func proxmoxFleetCase(t *testing.T) faults.Case {
	s := newProxmoxSite(t)
	task := s.fleet(args{"name": "shop", "prune": true, "defaults": args{"node": "n1"}})
	task.With(args{"vms": args{"old": nil}}).Start(t).Result(t)
	return faults.Case{
		Server: s.proxy, Task: task.With(args{"vms": args{"new": nil}}), Idle: s.Idle, Planted: s.plantInVM(200, "theirs"),
		State: func() any {
			var outline []string
			for _, id := range s.IDs() {
				config := s.Guest(id).Config
				outline = append(outline, fmt.Sprint(config["name"], " ", strings.Contains(config["description"], "fleet shop")))
			}
			slices.Sort(outline)
			return outline
		},
		Meddlings: []faults.Meddling{{Name: "made by hand", Do: func() faults.Planted { return s.plantInVM(201, "new") }}},
	}
}

func proxmoxExportCase(t *testing.T) faults.Case {
	s := newProxmoxSite(t)
	return faults.Case{
		Server: s.proxy, Task: s.task("export", nil), State: func() any { return s.IDs() }, Planted: s.plantInVM(200, "theirs"),
		Meddlings: []faults.Meddling{{Name: "a VM is added", Do: func() faults.Planted { return s.plantInVM(201, "new") }}},
	}
}
