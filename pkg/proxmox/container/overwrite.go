package container

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/brisk-virt/brisk.virt/pkg/proxmox"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox/property"
)

// observeDenials checks the privileges for the new container, so that the old one is not destroyed by a user who cannot
// replace it.
func (c *Wish) observeDenials(ctx context.Context, have *snapshot) error {
	d, err := c.compare(c.newborn(have))
	if err != nil {
		return err
	}
	needs := c.successorNeeds(d)
	for _, where := range slices.Sorted(maps.Keys(needs)) {
		denials, err := c.client.Denials(ctx, where, "making it anew", slices.Compact(slices.Sorted(slices.Values(needs[where])))...)
		if have.denials = append(have.denials, denials...); err != nil {
			return err
		}
	}
	return nil
}

// successorNeeds maps ACL paths to the privileges that creating the new container requires, including for what it inherits
// from a source.
func (c *Wish) successorNeeds(d *difference) map[string][]string {
	// Grants on the container itself do not count, because they are deleted with it.
	home := "/vms"
	if c.pool != "" {
		home = "/pool/" + c.pool
	}
	needs, written := map[string][]string{home: {"VM.Allocate"}}, d.keys()
	if c.clone != 0 {
		// A clone's description is always written, to remove the mark of an unfinished clone.
		needs[proxmox.GuestACL(c.clone)], written = []string{"VM.Clone"}, append(written, "description")
	} else if written = append(slices.AppendSeq(written, maps.Keys(c.given)), "rootfs"); !c.unprivileged {
		needs["/"] = []string{"Sys.Modify"}
	}
	for _, key := range written {
		needs[home] = append(needs[home], privilegeFor(key))
	}
	if storage := c.rootStorage(d); storage != "" {
		needs["/storage/"+storage] = []string{"Datastore.AllocateSpace"}
	}
	for _, config := range []map[string]string{d.have, d.set} {
		for key, value := range config {
			nic, _ := property.Veth().Parse(value)
			if storage := mount(value).Storage(); property.IsMount(key) && storage != "" {
				needs["/storage/"+storage] = []string{"Datastore.AllocateSpace"}
			} else if property.ContainerFamily(key) == "net" && strings.HasPrefix(nic["bridge"], "vmbr") && nic["trunks"] == "" {
				// Any other name may be that of a VNet, whose path has its zone.
				needs[path.Join("/sdn/zones/localnetwork", nic["bridge"], nic["tag"])] = []string{"SDN.Use"}
			}
		}
	}
	return needs
}

func privilegeFor(key string) string {
	switch cmp.Or(property.ContainerFamily(key), key) {
	case "cores", "cpulimit", "cpuunits":
		return "VM.Config.CPU"
	case "memory", "swap":
		return "VM.Config.Memory"
	case "rootfs", "mp":
		return "VM.Config.Disk"
	case "net", "hostname", "nameserver", "searchdomain":
		return "VM.Config.Network"
	case "features":
		return "VM.Allocate"
	}
	return "VM.Config.Options"
}

// planOverwrite destroys the container only if there is no known obstacle to creating the new one.
func (p *planner) planOverwrite() error {
	if !p.hasSource() {
		return errors.New("force with state: present makes the container anew; give ostemplate or clone, or leave force out")
	} else if p.guest.IsUp() {
		p.Blocked = append(p.Blocked, errors.New("can't overwrite running container; stop it first"))
	}
	for _, key := range slices.Sorted(maps.Keys(p.given)) {
		if volume := mount(p.given[key])["file"]; property.IsMount(key) && slices.Contains(p.have.removal.Volumes, volume) {
			return fmt.Errorf("%s names %s, which force would destroy with the container; leave force out to keep it, or ask for a new volume as STORAGE:GIB", key, volume)
		}
	}
	old := *p.guest
	p.Blocked = append(p.Blocked, p.have.denials...)
	p.Destroy("destroy", func(ctx context.Context) error {
		if err := p.rehearse(ctx, old.ID); err != nil {
			return err
		}
		return p.client.Write(ctx, http.MethodDelete, old.Path(""), nil, p.client.Limits.Copy)
	}, append(p.have.removal.AssessOverwrite(&p.Plan, &old), p.enter(proxmox.Absent))...)
	*p.guest = proxmox.Guest{}
	return cmp.Or(old.Unlocked(), p.planNew())
}

// rehearse sends the creation while the old container still exists. The server validates the values before it refuses the
// id, so "id taken" means that they are valid.
func (p *planner) rehearse(ctx context.Context, id int) error {
	if p.clone != 0 {
		return nil
	} else if err := p.create(ctx, id); !proxmox.IDTaken(id).In(err) {
		return err
	}
	return nil
}
