package guest

import (
	"context"
	"errors"
	"time"

	golibvirt "github.com/digitalocean/go-libvirt"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/domainxml"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
	"github.com/brisk-virt/brisk.virt/pkg/poll"
)

// balloonPatience is how long a guest's memory must stand still to show that the guest is not giving any back.
const balloonPatience = 3 * time.Second

type balloon struct {
	// kib is the guest's memory. The live XML lags behind it.
	kib       uint64
	hasDriver bool
}

// readBalloon goes by the statistics, which a driver sends when it is loaded.
func readBalloon(rpc *libvirt.RPC, handle golibvirt.Domain) (now balloon, err error) {
	stats, err := rpc.DomainMemoryStats(handle, uint32(golibvirt.DomainMemoryStatNr), 0)
	for _, stat := range stats {
		if stat.Tag == int32(golibvirt.DomainMemoryStatLastUpdate) {
			now.hasDriver = stat.Val > 0
		} else if stat.Tag == int32(golibvirt.DomainMemoryStatActualBalloon) {
			now.kib = stat.Val
		}
	}
	if errors.As(err, new(golibvirt.Error)) {
		return balloon{}, nil
	}
	return now, err
}

// keepsSurplus tells a guest whose memory another tool has raised from one that is still giving memory back after its boot.
// QEMU does not say what it has asked of the guest, so the only difference is that the second one's memory falls.
func (g *Wish) keepsSurplus(ctx context.Context, have snapshot) (bool, error) {
	if have.live == nil || have.state != running || !domainxml.HasBalloon(have.live) {
		return false, nil
	}
	actual, most := domainxml.Memory(have.live)
	// With autodeflate, the guest takes memory back by itself when it runs short.
	if actual <= have.running().BalloonTarget() || actual == most && !have.obeysBalloon || xmldef.Attr(have.live, "devices/memballoon", "autodeflate") == "on" {
		return false, nil
	}
	if actual == g.steadyMemory {
		return true, nil
	}
	err := poll.Until(ctx, balloonPatience, balloonPatience, func() (falls bool, err error) {
		now, err := libvirt.Get(ctx, g.client, func(rpc *libvirt.RPC) (balloon, error) { return readBalloon(rpc, have.handle) })
		return now.kib < actual, err
	})
	if !errors.Is(err, poll.ErrTimeout) {
		return false, err
	}
	g.steadyMemory = actual
	return true, nil
}
