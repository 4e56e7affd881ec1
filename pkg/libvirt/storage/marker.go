package storage

import (
	"context"

	golibvirt "github.com/digitalocean/go-libvirt"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
)

// MarkerSuffix ends the name of an empty volume that exists while another volume is being filled. libvirt can neither rename
// nor label a volume, so nothing else distinguishes half a copy from a whole one.
const MarkerSuffix = ".brisk-unfinished"

// Unfinished returns the sources that have a marker volume. It needs no Survey, and costs a call or two for each.
func Unfinished(ctx context.Context, client *libvirt.Client, sources ...Source) (unfinished []Source, err error) {
	err = client.Read(ctx, func(rpc *libvirt.RPC) error {
		for _, source := range sources {
			marked, err := isMarked(rpc, source)
			if err != nil {
				return err
			}
			if marked {
				unfinished = append(unfinished, source)
			}
		}
		return nil
	})
	return unfinished, err
}

func isMarked(rpc *libvirt.RPC, source Source) (marked bool, err error) {
	switch {
	case source.Volume != "":
		var pool golibvirt.StoragePool
		if pool, err = rpc.StoragePoolLookupByName(source.Pool); err == nil {
			_, err = rpc.StorageVolLookupByName(pool, source.Volume+MarkerSuffix)
		}
	case source.Path != "":
		_, err = rpc.StorageVolLookupByPath(source.Path + MarkerSuffix)
	default:
		return false, nil
	}
	if libvirt.IsNotFound(err) || libvirt.IsUnsupported(err) || libvirt.HasCode(err, golibvirt.ErrOperationInvalid) {
		return false, nil
	}
	return err == nil, err
}
