package pool

import (
	"fmt"
	"math"
	"path"
	"slices"
	"strings"

	"github.com/beevik/etree"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/storage"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// differences lists where the pool's stored or live XML differs from the task's.
func (p *Wish) differences(have snapshot, actual *etree.Element) []module.Change {
	rule := rules(kindOf(p.definition))
	stored := rule.Read(have.stored)
	want, _ := rule.ReadWish(p.definition.Copy(), math.MaxUint64, stored)
	xmldef.Keep(stored, want)
	return staleParts(rule.Read(actual), want)
}

// location holds the parts of a definition that decide which data the pool shows. The servers can change while the data stays.
func location(definition *etree.Element) (parts map[string]string) {
	devices := devicesOf(definition)
	slices.Sort(devices)
	parts = map[string]string{
		"type": kindOf(definition), "source": xmldef.Text(definition, "source/name"), "devices": strings.Join(devices, ", "),
		"export": xmldef.Attr(definition, "source/dir", "path"), "folder": (&storage.Pool{Definition: definition}).Folder(),
	}
	if kindOf(definition) == "logical" || kindOf(definition) == "zfs" {
		delete(parts, "devices") // the name alone picks the group
	} else if kindOf(definition) == "netfs" {
		parts["host"] = xmldef.Attr(definition, "source/host", "name")
	}
	return parts
}

// elsewhere describes the first part of the location in which the wish and the actual pool differ, or returns "".
func elsewhere(wish, actual *etree.Element) string {
	given, has := location(wish), location(actual)
	for _, part := range []string{"type", "folder", "source", "devices", "host", "export"} {
		if given[part] != "" && path.Clean(given[part]) != path.Clean(has[part]) && (has[part] != "" || part == "type") {
			return fmt.Sprintf("it has the %s %s, and the XML gives %s", part, has[part], given[part])
		}
	}
	return ""
}

// moves tells whether the task points an existing pool at other storage.
func (p *Wish) moves(have snapshot) bool {
	return have.exists && p.definition != nil && elsewhere(p.definition, have.stored) != ""
}

// refuseOtherPool stops a destructive task whose XML describes another pool than its name does.
func (p *planner) refuseOtherPool() error {
	if p.given == nil {
		return nil
	}
	const remedy = "so it is unclear which pool is meant; make them agree"
	if name := xmldef.Text(p.given, "name"); name != "" && name != p.Name {
		return fmt.Errorf("the XML's name is %q, %s", name, remedy)
	}
	if !p.have.exists {
		return nil
	}
	given, has := strings.TrimSpace(xmldef.Text(p.given, "uuid")), xmldef.Text(p.have.stored, "uuid")
	if given != "" && xmldef.UUID(given) != xmldef.UUID(has) {
		return fmt.Errorf("it has the UUID %s, and the XML gives %s, %s", has, given, remedy)
	}
	if difference := elsewhere(p.given, p.have.stored); difference != "" && (p.deletes() || p.goal == Build) {
		return fmt.Errorf("%s, %s", difference, remedy)
	}
	return nil
}

// users names the guests that reach a disk through the pool. A path in a plain directory works without the pool, so it does
// not count. Stopped guests only count if lasting is set.
func (p *planner) users(lasting bool) []module.User {
	pool, usage := p.have.current(), p.have.usage
	disks := usage.Using(func(source storage.Source) bool {
		return source.Pool == p.Name || pool.Type() != "dir" && source.Protocol == "" && usage.InPool(pool, source)
	})
	return storage.GuestUsers(slices.DeleteFunc(disks, func(disk storage.Disk) bool { return !lasting && !disk.Live }))
}

func (p *planner) guardUsers(lasting bool, remedy string) {
	use := module.Use{Users: p.users(lasting), Remedy: remedy, Forcible: true, Forced: p.force}
	if p.have.current().Type() == "dir" {
		p.InUse(use) // no backing chain depends on a directory's pool
	} else {
		p.have.usage.Guard(&p.Plan, use)
	}
}

// guardData protects what the task did not name: the guests, volumes and pools that need this pool's data.
func (p *planner) guardData() {
	pool, usage := p.have.current(), p.have.usage
	inside := func(source storage.Source) bool { return usage.InPool(pool, source) }
	users := storage.GuestUsers(slices.Concat(usage.Using(inside), usage.Sharing(pool.Folder())))
	foreign := slices.DeleteFunc(usage.Needing(inside), func(volume *storage.Volume) bool { return volume.Pool == p.Name })
	for _, volume := range usage.Volumes {
		if volume.Pool != p.Name && volume.Type != "dir" && inside(storage.Source{Path: volume.Path}) {
			foreign = append(foreign, volume)
		}
	}
	for _, other := range usage.Pools {
		if other.Name != p.Name && usage.Within(other.Folder(), pool.Folder()) {
			users = append(users, asUser(other))
		}
	}
	usage.Guard(&p.Plan, module.Use{
		Users: append(users, storage.VolumeUsers(foreign)...), Forced: p.force,
		Remedy: "remove those first, or use state: absent to keep the data",
	})
}

func asUser(other *storage.Pool) module.User {
	return module.User{Ref: libvirt.PoolRef(other.Name), Label: fmt.Sprintf("pool %q", other.Name)}
}
