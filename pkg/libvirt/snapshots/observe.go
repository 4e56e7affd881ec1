package snapshots

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/beevik/etree"
	golibvirt "github.com/digitalocean/go-libvirt"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/storage"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/poll"
)

type observed struct {
	// guest is nil if there is none.
	guest   *golibvirt.Domain
	records []Record

	// The rest is read only if there is something to do. definition is the one in effect.
	definition *etree.Element
	power      string
	saved      bool
	version    uint64
	usage      *storage.Usage
}

func (o observed) find(name string) *Record {
	if at := slices.IndexFunc(o.records, func(record Record) bool { return record.Name == name }); at >= 0 {
		return &o.records[at]
	}
	return nil
}

func (s *Wish) Observe(ctx context.Context) (have observed, err error) {
	err = s.client.Read(ctx, func(rpc *libvirt.RPC) error {
		guest, err := rpc.DomainLookupByName(s.guest)
		if err != nil {
			return err
		}
		have.guest = &guest
		return nil
	})
	if err == nil {
		err = s.awaitIdle(ctx, *have.guest)
	}
	if err == nil {
		err = s.client.Read(ctx, func(rpc *libvirt.RPC) error { return s.readDetails(rpc, &have) })
	}
	if libvirt.IsNotFound(err) {
		return observed{}, nil
	}
	if record := have.find(s.name); err == nil && have.definition != nil && (record != nil && (record.kind() == external || s.state == reverted) || record == nil && s.choose(have) == external) {
		have.usage, err = storage.Survey(ctx, s.client)
	}
	return have, err
}

// awaitIdle waits for the job of an interrupted run, during which a snapshot is listed although it may still fail.
func (s *Wish) awaitIdle(ctx context.Context, guest golibvirt.Domain) error {
	err := poll.Until(ctx, time.Hour, time.Second, func() (idle bool, err error) {
		err = s.client.Read(ctx, func(rpc *libvirt.RPC) error {
			state, reason, err := rpc.DomainGetState(guest, 0)
			busy := []golibvirt.DomainPausedReason{golibvirt.DomainPausedSnapshot, golibvirt.DomainPausedSave, golibvirt.DomainPausedStartingUp}
			idle = golibvirt.DomainState(state) != golibvirt.DomainPaused || !slices.Contains(busy, golibvirt.DomainPausedReason(reason))
			if err == nil && !idle {
				// A guest can stay paused for that reason after the job has died.
				control, _, _, err := rpc.DomainGetControlInfo(guest, 0)
				idle = golibvirt.DomainControlState(control) == golibvirt.DomainControlOk
				return err
			}
			return err
		})
		return idle, err
	})
	if errors.Is(err, poll.ErrTimeout) {
		return errors.New("the guest has been busy with a job for an hour; see virsh domjobinfo")
	}
	return err
}

func (s *Wish) readDetails(rpc *libvirt.RPC, have *observed) (err error) {
	if have.records, err = List(rpc, *have.guest); err != nil || (have.find(s.name) != nil) == (s.state == present) {
		return err
	}
	state, _, err := rpc.DomainGetState(*have.guest, 0)
	if err != nil {
		return err
	}
	switch have.power = running; golibvirt.DomainState(state) {
	case golibvirt.DomainShutoff:
		have.power = shutdown
	case golibvirt.DomainPaused:
		have.power = paused
	}
	saved, err := rpc.DomainHasManagedSaveImage(*have.guest, 0)
	if have.saved = saved != 0; err != nil {
		return err
	}
	if have.version, err = rpc.ConnectGetLibVersion(); err != nil {
		return err
	}
	text, err := rpc.DomainGetXMLDesc(*have.guest, 0)
	if err == nil {
		have.definition, err = xmldef.ParseDump(text, "domain")
	}
	return err
}

// Report implements module.Resource.
func (s *Wish) Report(_ context.Context, outcome module.Outcome[observed]) (module.Data, error) {
	if record := outcome.Now.find(s.name); record != nil && !s.Absent() {
		return module.Data{"snapshot": record.describe()}, nil
	}
	return module.Data{"snapshot": nil}, nil
}
