package virt

import (
	"cmp"
	"context"
	"fmt"

	"github.com/beevik/etree"
	golibvirt "github.com/digitalocean/go-libvirt"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/storage"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

func (g *guest) Report(ctx context.Context, outcome module.Outcome[snapshot]) (data module.Data, err error) {
	now := outcome.Now
	data = module.Data{"status": now.state}
	if g.wish != nil && !outcome.Simulated {
		var pending []string
		if now.live != nil {
			pending = partsOf(now.running().Pending(now.stored))
		}
		if data["restart_required"] = len(pending) > 0; len(pending) > 0 {
			g.run.Warn(fmt.Sprintf("%s: it must be shut down and started again for %s to take effect", g, module.Abridge(pending)))
		}
	}
	if g.asks() && now.state != absent {
		if err := g.client.Read(ctx, func(rpc *libvirt.RPC) error { return g.answer(rpc, now, data) }); err != nil {
			return data, err
		}
	}
	switch {
	case !g.waitForIP:
	case outcome.Simulated:
		data["ip_address"] = module.Unknown
	case now.state == running:
		data["ip_address"], err = g.awaitLease(ctx, now.handle)
	default:
		data["ip_address"] = nil
	}
	return data, err
}

func (g *guest) answer(rpc *libvirt.RPC, now snapshot, data module.Data) (err error) {
	switch g.command {
	case "uuid":
		data["uuid"] = now.uuid()
	case "get_xml":
		var flags golibvirt.DomainXMLFlags
		if g.run.Reveals() {
			flags = golibvirt.DomainXMLSecure
		}
		var text string
		if text, err = rpc.DomainGetXMLDesc(now.handle, flags); err == nil {
			data["get_xml"] = xmldef.Shown(g.run, text)
		}
	case "get_interfaces":
		var live *etree.Element
		if live, err = readXML(rpc, now.handle, 0); err == nil {
			data["network_interfaces"] = interfaces(live)
		}
	}
	return err
}

func interfaces(live *etree.Element) module.Data {
	all := module.Data{}
	for i, nic := range live.FindElements("devices/interface") {
		kind := storage.Attr(nic, ".", "type")
		entry := module.Data{"type": cmp.Or(map[string]string{"network": "NAT", "direct": "macvtap"}[kind], kind)}
		for key, value := range map[string]string{
			"mac": storage.Attr(nic, "mac", "address"), "pci_bus": storage.Attr(nic, "address", "bus"),
			"source": storage.Attr(nic, "source", cmp.Or(map[string]string{"direct": "dev"}[kind], kind)),
		} {
			if entry[key] = nil; value != "" {
				entry[key] = value
			}
		}
		all[fmt.Sprint("interface_", i+1)] = entry
	}
	return all
}
