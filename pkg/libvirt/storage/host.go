package storage

import (
	"context"
	"errors"
	"os"
	"path"

	"github.com/beevik/etree"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
)

// interfaceQueues is the one place in /sys that may be probed, since it holds nothing but folders.
const interfaceQueues = "/sys/class/net/*/queues"

// HostHasInterface probes /sys for an interface, since few daemons have the driver that lists the host's interfaces.
func HostHasInterface(ctx context.Context, client *libvirt.Client, name string) (bool, error) {
	folder := path.Join("/sys/class/net", name, "queues")
	err := withProbe(ctx, client, folder, func(context.Context, probe) error { return nil })
	// If the daemon's messages are not in English, a missing folder cannot be told from a denied one.
	if unreadable, ok := errors.AsType[*FolderError](err); ok && unreadable.Missing() {
		return false, nil
	} else if ok || errors.Is(err, errNoProbe) {
		_, err := os.Stat(folder)
		return client.Local() && err == nil, nil
	}
	return err == nil, err
}

// FolderAsFound gives the <permissions> that a pool on a folder would start with. They are nil if that cannot be told.
func FolderAsFound(ctx context.Context, client *libvirt.Client, folder string) (permissions *etree.Element, missing bool, err error) {
	err = withProbe(ctx, client, folder, func(ctx context.Context, opened probe) error {
		return client.Read(ctx, func(rpc *libvirt.RPC) error {
			pool, err := ReadPool(rpc, opened.StoragePool, true)
			if err == nil {
				permissions = pool.Definition.FindElement("target/permissions")
			}
			return err
		})
	})
	if unreadable, ok := errors.AsType[*FolderError](err); ok || errors.Is(err, errNoProbe) {
		return nil, ok && unreadable.Missing(), nil
	}
	return permissions, false, err
}
