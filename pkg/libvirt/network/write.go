package network

import (
	"context"
	"errors"

	"github.com/brisk-virt/brisk.virt/pkg/hostlock"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

func (r *Wish) define(ctx context.Context, text string) error {
	return r.client.Write(ctx, func(rpc *libvirt.RPC) error {
		handle, err := rpc.NetworkDefineXML(text)
		if err == nil {
			r.handle = handle
		}
		return err
	})
}

// defineInTurn defines a network under a host lock, if libvirt has to name its bridge. libvirt picks a free name some time
// before it marks it as taken, so simultaneous networks could get the same one.
func (r *Wish) defineInTurn(ctx context.Context, text string) error {
	release, err := hostlock.Acquire(ctx, libvirt.LockName("bridge", "names"))
	if err != nil && !errors.Is(err, hostlock.ErrUnavailable) {
		return module.Refused(err)
	}
	defer release()
	return r.define(ctx, text)
}

func (r *Wish) undefine(ctx context.Context) error {
	return r.client.Write(ctx, func(rpc *libvirt.RPC) error { return rpc.NetworkUndefine(r.handle) })
}

func (r *Wish) start(ctx context.Context) error {
	return r.client.Job(ctx, func(rpc *libvirt.RPC) error { return rpc.NetworkCreate(r.handle) })
}

func (r *Wish) stop(ctx context.Context) error {
	return r.client.Job(ctx, func(rpc *libvirt.RPC) error { return rpc.NetworkDestroy(r.handle) })
}

func (r *Wish) setAutostart(ctx context.Context) error {
	var flag int32
	if *r.goal.Autostart {
		flag = 1
	}
	return r.client.Write(ctx, func(rpc *libvirt.RPC) error { return rpc.NetworkSetAutostart(r.handle, flag) })
}
