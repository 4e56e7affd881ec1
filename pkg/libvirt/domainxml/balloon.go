package domainxml

import (
	"strconv"

	"github.com/beevik/etree"
	golibvirt "github.com/digitalocean/go-libvirt"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// HasBalloon tells whether a balloon, and nothing else, decides how much of its maximum a running guest has.
func HasBalloon(definition *etree.Element) bool {
	return definition.FindElement("devices/memballoon[@model='none']") == nil && definition.FindElement("devices/memory[@model='virtio-mem']") == nil
}

// BalloonTarget returns the memory in KiB that the running guest has been asked to use. The live XML only shows what it
// really has, and that is the maximum until it loads a balloon driver.
func (r Running) BalloonTarget() uint64 {
	actual, most := Memory(r.Live)
	if noted, err := strconv.ParseUint(ofThisRun(BalloonMark, r.Live, r.Stored), 10, 64); err == nil {
		// A guest above the recorded target may still be giving memory back after a boot. One below it was lowered by
		// another tool.
		if r.KeepsSurplus {
			return actual
		}
		return min(noted, actual)
	}
	if HasBalloon(r.Live) && (actual < most || r.ObeysBalloon) {
		return actual
	}
	started, _ := Memory(r.started())
	return started
}

// NoteBalloon records a running guest's new target.
func NoteBalloon(rpc *libvirt.RPC, guest golibvirt.Domain, kib uint64) error {
	return SetMark(BalloonMark, rpc, guest, strconv.FormatUint(kib, 10), golibvirt.DomainAffectLive)
}

func (r Running) pendingMemory(definition *etree.Element) []module.Change {
	wanted, wantedMost := Memory(definition)
	actual, most := Memory(r.Live)
	// The target is only compared if the maximum is the same. A different maximum is reported separately, and libvirt
	// computes it from the NUMA cells if the XML gives none.
	if target := r.BalloonTarget(); wantedMost == most && target != wanted && (actual != wanted || actual == most && !r.ObeysBalloon) {
		return []module.Change{module.Changed(target, wanted, "currentMemory")}
	}
	return nil
}
