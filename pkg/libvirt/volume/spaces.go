package volume

import (
	"context"
	"path"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt/storage"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
)

// keepSpaces gives the volume and its backing image the names that the XML has with spaces around them, if they exist so.
func (v *Wish) keepSpaces(ctx context.Context) (err error) {
	exists := func(source storage.Source) (bool, error) {
		lacks, err := storage.Lacks(ctx, v.client, source)
		return !lacks, err
	}
	before := v.Name
	v.naming.Name = v.Name
	v.Name, err = v.naming.Resolve(func(name string) (bool, error) { return exists(storage.Source{Pool: v.pool, Volume: name}) })
	if v.Name != before {
		xmldef.Ensure(v.definition, "name").SetText(v.Name)
	}
	if err != nil || !path.IsAbs(v.paddedBacking) {
		return err
	}
	found, err := exists(storage.Source{Path: v.paddedBacking})
	if found && err == nil {
		xmldef.Ensure(v.definition, "backingStore", "path").SetText(v.paddedBacking)
	}
	return err
}
