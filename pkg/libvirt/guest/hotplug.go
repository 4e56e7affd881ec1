package guest

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/beevik/etree"
	golibvirt "github.com/digitalocean/go-libvirt"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/domainxml"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/poll"
)

const onlyLive = golibvirt.DomainDeviceModifyLive

// attach plugs in the device as it is now stored, with the slot that libvirt has given it.
func (p *planner) attach(ctx context.Context, added device) error {
	return p.write(ctx, func(rpc *libvirt.RPC) error {
		stored, err := readXML(rpc, p.handle, golibvirt.DomainXMLInactive|golibvirt.DomainXMLSecure)
		if err != nil {
			return err
		}
		live, err := readXML(rpc, p.handle, 0)
		if err != nil {
			return err
		} else if added.in(stored) == nil {
			return errors.New("somebody has removed it from the definition meanwhile; run the task again")
		}
		return rpc.DomainAttachDeviceFlags(p.handle, xmldef.Format(domainxml.ForPlugging(live, added.in(stored))), uint32(onlyLive))
	})
}

// detach asks the guest to release a device, and waits. The guest may take its time, or never do it.
func (p *planner) detach(ctx context.Context, old device) error {
	err := p.write(ctx, func(rpc *libvirt.RPC) error {
		return rpc.DomainDetachDeviceFlags(p.handle, xmldef.Format(old.Element), uint32(onlyLive))
	})
	// An earlier run may have asked already.
	if err != nil && !libvirt.HasCode(err, golibvirt.ErrDeviceMissing) && !strings.Contains(err.Error(), "process of unplug") {
		return err
	}
	return p.await(ctx, "let go of it", func(live *etree.Element) bool { return old.in(live) == nil })
}

// update changes the medium of a CD drive. The daemon waits for the guest to open the tray, and fails if that stays locked.
func (p *planner) update(drive *etree.Element) func(context.Context) error {
	return func(ctx context.Context) error {
		return p.write(ctx, func(rpc *libvirt.RPC) error {
			return rpc.DomainUpdateDeviceFlags(p.handle, xmldef.Format(drive), onlyLive)
		})
	}
}

// setLink edits the running interface, so that no other stored change comes along.
func (p *planner) setLink(ctx context.Context, mac, state string) error {
	return p.write(ctx, func(rpc *libvirt.RPC) error {
		live, err := readXML(rpc, p.handle, golibvirt.DomainXMLSecure)
		if err != nil {
			return err
		}
		nic := domainxml.NICs(live)[mac]
		if nic == nil {
			return errors.New("somebody has detached the interface meanwhile; run the task again")
		}
		if xmldef.Ensure(nic, "link").CreateAttr("state", state); xmldef.Attr(nic, "source", "network") != "" {
			nic.CreateAttr("type", "network")
		}
		return rpc.DomainUpdateDeviceFlags(p.handle, xmldef.Format(nic), onlyLive)
	})
}

func (p *planner) setMemory(ctx context.Context, kib uint64, raises bool) error {
	if err := p.write(ctx, func(rpc *libvirt.RPC) error {
		most, err := rpc.DomainGetMaxMemory(p.handle)
		if err != nil {
			return err
		}
		return rpc.DomainSetMemoryFlags(p.handle, min(kib, most), uint32(golibvirt.DomainMemLive))
	}); err != nil {
		return err
	}
	err := p.await(ctx, fmt.Sprintf("come to %d MiB", kib/1024), func(live *etree.Element) bool {
		actual, _ := domainxml.Memory(live)
		return actual == kib || raises && actual > kib
	})
	if err == nil {
		err = p.client.Job(ctx, func(rpc *libvirt.RPC) error { return domainxml.NoteBalloon(rpc, p.handle, kib) })
	}
	return module.Partial(err)
}

func (p *planner) setVCPUs(ctx context.Context, count int) error {
	err := p.write(ctx, func(rpc *libvirt.RPC) error {
		return rpc.DomainSetVcpusFlags(p.handle, uint32(count), uint32(golibvirt.DomainVCPULive))
	})
	// The daemon only waits a few seconds for the guest to give a processor back.
	if err != nil && !libvirt.HasCode(err, golibvirt.ErrOperationTimeout) {
		return err
	}
	return p.await(ctx, fmt.Sprintf("come to %d processors", count), func(live *etree.Element) bool {
		actual, _ := domainxml.VCPUs(live)
		return actual == count
	})
}

func (p *planner) await(ctx context.Context, what string, done func(live *etree.Element) bool) error {
	err := poll.Until(ctx, poll.Seconds(p.liveTimeout), time.Second, func() (bool, error) {
		live, err := p.readLive(ctx, p.handle)
		return err == nil && done(live), err
	})
	if errors.Is(err, poll.ErrTimeout) {
		return fmt.Errorf("the guest has not %s after %d s, and may still do so; check that its system runs, raise live_timeout, or restart it", what, p.liveTimeout)
	}
	return err
}

func (g *Wish) readLive(ctx context.Context, handle golibvirt.Domain) (*etree.Element, error) {
	return libvirt.Get(ctx, g.client, func(rpc *libvirt.RPC) (*etree.Element, error) { return readXML(rpc, handle, 0) })
}

// start starts the guest and records the memory that it boots with. Nothing else would show later that another tool has
// stored a different size.
func (p *planner) start(rpc *libvirt.RPC, handle golibvirt.Domain) error {
	saved, savedErr := rpc.DomainHasManagedSaveImage(handle, 0)
	_, _, kib, _, _, infoErr := rpc.DomainGetInfo(handle)
	if err := rpc.DomainCreate(handle); err != nil || saved != 0 || savedErr != nil || infoErr != nil {
		return err
	}
	// The note only serves restart_required, and a lost connection shows at the next call.
	_ = domainxml.NoteBalloon(rpc, handle, (kib+1023)/1024*1024)
	return nil
}
