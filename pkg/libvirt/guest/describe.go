package guest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"

	"github.com/beevik/etree"
	golibvirt "github.com/digitalocean/go-libvirt"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/domainxml"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/snapshots"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/storage"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// Describe returns the named guest as data, or all guests in order of name. It skips a guest that is deleted meanwhile.
func Describe(ctx context.Context, client *libvirt.Client, run *module.Run, name, ipSource string) ([]module.Data, error) {
	ctx = module.WithPreview(ctx)
	all, err := client.Guests(ctx)
	if err != nil {
		return nil, err
	}
	guests := []module.Data{}
	for _, each := range slices.Sorted(maps.Keys(all)) {
		if name != "" && each != name {
			continue
		}
		g := &Wish{Name: each, client: client, run: run, ipSource: ipSource}
		if data, err := g.describe(ctx); err == nil {
			guests = append(guests, data)
		} else if !libvirt.IsNotFound(err) {
			return nil, fmt.Errorf("%s: %w", g, err)
		}
	}
	return guests, nil
}

func (g *Wish) describe(ctx context.Context) (module.Data, error) {
	have, err := g.readState(ctx)
	if err != nil {
		return nil, err
	}
	var records []snapshots.Record
	if err := g.client.Read(ctx, func(rpc *libvirt.RPC) (err error) {
		if err := readDefinitions(rpc, &have, g.run.Reveals()); err != nil {
			return err
		}
		if records, err = snapshots.List(rpc, have.handle); err != nil {
			return err
		}
		return g.readResolved(rpc, &have)
	}); err != nil {
		return nil, err
	}
	if have.keepsSurplus, err = g.keepsSurplus(ctx, have); err != nil {
		return nil, err
	}
	now := cmp.Or(have.live, have.stored)
	memory, mostMemory := domainxml.Memory(now)
	vcpus, mostVCPUs := domainxml.VCPUs(now)
	data := module.Data{
		"name": g.Name, "uuid": have.uuid(), "state": have.state, "persistent": have.persistent, "autostart": have.autostart,
		"restart_required": have.live != nil && have.persistent && len(have.running().Pending(have.stored)) > 0,
		"description":      xmldef.Text(have.stored, "description"), "hypervisor": now.SelectAttrValue("type", ""),
		"arch": xmldef.Attr(now, "os/type", "arch"), "machine": xmldef.Attr(now, "os/type", "machine"),
		"firmware": map[bool]string{true: "efi", false: "bios"}[domainxml.IsEFI(now)],
		"memory":   memory * 1024, "max_memory": mostMemory * 1024, "vcpus": vcpus, "max_vcpus": mostVCPUs,
		"graphics": describeGraphics(now), "snapshots": snapshots.Describe(records), "xml": xmldef.Shown(g.run, xmldef.Pretty(xmldef.Unmarked(now))),
	}
	if data["disks"], err = g.describeDisks(ctx, have.handle, now); err != nil {
		return nil, err
	}
	addresses, err := g.knownAddresses(ctx, have)
	if data["interfaces"], data["ip_address"] = describeNICs(now, addresses), nil; len(addresses) > 0 {
		data["ip_address"] = addresses[0].String()
	}
	return data, err
}

// orNull returns nil for empty text, so that a result shows null for a value that does not apply.
func orNull(text string) any {
	if text == "" {
		return nil
	}
	return text
}

func (g *Wish) describeDisks(ctx context.Context, handle golibvirt.Domain, definition *etree.Element) ([]module.Data, error) {
	disks := []module.Data{}
	for _, drive := range drives(definition) {
		source, err := g.completed(ctx, drive.source)
		if err != nil {
			return nil, err
		}
		disk := module.Data{
			"target": drive.target, "device": drive.SelectAttrValue("device", "disk"), "bus": xmldef.Attr(drive.Element, "target", "bus"),
			"path": orNull(source.Path), "pool": orNull(source.Pool), "volume": orNull(source.Volume), "source": orNull(drive.source.String()),
			"format": orNull(drive.format()), "readonly": drive.SelectElement("readonly") != nil, "size": nil, "allocation": nil,
		}
		if disks = append(disks, disk); source == (storage.Source{}) {
			continue
		}
		err = g.client.Read(ctx, func(rpc *libvirt.RPC) error {
			allocation, size, _, err := rpc.DomainGetBlockInfo(handle, drive.target, 0)
			if err == nil {
				disk["size"], disk["allocation"] = size, allocation
			}
			return err
		})
		// An image that cannot be opened has no size.
		if err != nil && !errors.As(err, new(golibvirt.Error)) {
			return nil, err
		}
	}
	return disks, nil
}

// completed fills in both the path and the volume of a source, as far as it has them.
func (g *Wish) completed(ctx context.Context, source storage.Source) (storage.Source, error) {
	if source.Volume != "" {
		pool, err := storage.FindPool(ctx, g.client, source.Pool)
		if pool != nil && pool.Home() != "" {
			source.Path = path.Join(pool.Home(), source.Volume)
		}
		return source, err
	} else if source.Path == "" {
		return source, nil
	}
	pool, err := storage.PoolHolding(ctx, g.client, source.Path)
	if pool != nil {
		source.Pool, source.Volume = pool.Name, path.Base(source.Path)
	}
	return source, err
}

// knownAddresses takes each interface's addresses from the first source that has one.
func (g *Wish) knownAddresses(ctx context.Context, have snapshot) (known []address, err error) {
	answered := map[string]bool{}
	for _, source := range []string{fromLease, fromAgent, fromARP} {
		if len(answered) == len(domainxml.NICs(have.live)) {
			break
		}
		found, err := g.readAddresses(ctx, have.handle, have.live, source)
		if err != nil {
			return nil, err
		}
		known = append(known, slices.DeleteFunc(found, func(a address) bool { return answered[a.MAC] })...)
		for _, each := range known {
			answered[each.MAC] = true
		}
	}
	slices.SortStableFunc(known, func(a, b address) int { return a.BitLen() - b.BitLen() })
	return known, nil
}

func describeNICs(definition *etree.Element, known []address) []module.Data {
	nics := []module.Data{}
	for _, nic := range definition.FindElements("devices/interface") {
		mac, network, addresses, source := domainxml.MACOf(nic), xmldef.Attr(nic, "source", "network"), []string{}, ""
		for _, each := range known {
			if each.MAC == mac {
				addresses, source = append(addresses, each.String()), each.source
			}
		}
		nics = append(nics, module.Data{
			"mac": mac, "type": map[bool]string{true: "network", false: nic.SelectAttrValue("type", "")}[network != ""],
			"network": orNull(network), "bridge": orNull(xmldef.Attr(nic, "source", "bridge")), "model": orNull(xmldef.Attr(nic, "model", "type")),
			"device": orNull(xmldef.Attr(nic, "target", "dev")), "link": cmp.Or(xmldef.Attr(nic, "link", "state"), "up"),
			"addresses": addresses, "ip_source": orNull(source),
		})
	}
	return nics
}

func describeGraphics(definition *etree.Element) []module.Data {
	consoles := []module.Data{}
	for _, graphics := range definition.FindElements("devices/graphics") {
		console := module.Data{"type": graphics.SelectAttrValue("type", ""), "listen": orNull(xmldef.Attr(graphics, "listen", "address")), "port": nil}
		if port, _ := strconv.Atoi(graphics.SelectAttrValue("port", "")); port > 0 {
			console["port"] = port
		}
		consoles = append(consoles, console)
	}
	return consoles
}
