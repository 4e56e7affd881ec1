package snapshots

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/beevik/etree"
	golibvirt "github.com/digitalocean/go-libvirt"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// Record is what the daemon keeps of one snapshot.
type Record struct {
	golibvirt.DomainSnapshot
	root    *etree.Element
	current bool
}

// List reads a guest's snapshots, the oldest first.
func List(rpc *libvirt.RPC, guest golibvirt.Domain) (records []Record, err error) {
	handles, _, err := rpc.DomainListAllSnapshots(guest, 1, uint32(golibvirt.DomainSnapshotListTopological))
	if libvirt.IsUnsupported(err) || err == nil && len(handles) == 0 {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	current, err := rpc.DomainSnapshotCurrent(guest, 0)
	if err != nil && !libvirt.HasCode(err, golibvirt.ErrNoDomainSnapshot) {
		return nil, err
	}
	for _, handle := range handles {
		text, err := rpc.DomainSnapshotGetXMLDesc(handle, 0)
		if libvirt.HasCode(err, golibvirt.ErrNoDomainSnapshot) {
			continue
		} else if err != nil {
			return nil, err
		}
		root, err := xmldef.ParseDump(text, "domainsnapshot")
		if err != nil {
			return nil, err
		}
		records = append(records, Record{handle, root, handle.Name == current.Name})
	}
	slices.SortStableFunc(records, func(a, b Record) int { return cmp.Compare(a.created(), b.created()) })
	return records, nil
}

func (r Record) created() int64 {
	seconds, _ := strconv.ParseInt(xmldef.Text(r.root, "creationTime"), 10, 64)
	return seconds
}

func (r Record) parent() string { return xmldef.Text(r.root, "parent/name") }

func (r Record) kind() string {
	if r.root.FindElement("disks/disk[@snapshot='external']") != nil || xmldef.Attr(r.root, "memory", "snapshot") == external {
		return external
	}
	return internal
}

func (r Record) hasMemory() bool {
	return cmp.Or(xmldef.Attr(r.root, "memory", "snapshot"), "no") != "no"
}

// power returns the guest's state in the snapshot.
func (r Record) power() string {
	if !r.hasMemory() {
		return shutdown
	} else if xmldef.Text(r.root, "state") == paused {
		return paused
	}
	return running
}

func (r Record) describe() module.Data {
	data := module.Data{
		"name": r.Name, "description": xmldef.Text(r.root, "description"), "type": r.kind(), "memory": r.hasMemory(),
		"created": time.Unix(r.created(), 0).UTC().Format(time.RFC3339), "current": r.current, "parent": nil,
	}
	return data.Put("parent", r.parent())
}

// Describe gives snapshots as data.
func Describe(records []Record) []module.Data {
	all := make([]module.Data, len(records))
	for i, record := range records {
		all[i] = record.describe()
	}
	return all
}

// Returns documents the keys of one snapshot.
func Returns() []module.Return {
	return []module.Return{
		{Name: "name", Type: argspec.Str, Sample: `"before-upgrade"`, Doc: "Its name."},
		{Name: "description", Type: argspec.Str, Sample: `"Debian 12"`, Doc: "Its description."},
		{Name: "type", Type: argspec.Str, Sample: `"internal"`, Doc: "V(internal) or V(external)."},
		{Name: "memory", Type: argspec.Bool, Sample: "true", Doc: "Whether it holds the guest's memory."},
		{Name: "created", Type: argspec.Str, Sample: `"2026-05-01T12:00:00Z"`, Doc: "When it was taken."},
		{Name: "current", Type: argspec.Bool, Sample: "true", Doc: "Whether the guest's present state descends directly from it."},
		{Name: "parent", Type: argspec.Str, Sample: `"installed"`, Doc: "The snapshot that it descends from, or none."},
	}
}
