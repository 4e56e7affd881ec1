package proxmox

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// Prefetch reads a fleet's guests into the preview, several at a time, since the server lists no configurations.
// It also keeps their ids from being given to others.
func (c *Client) Prefetch(ctx context.Context, refs []module.Ref) {
	var wanted []Selector
	for _, ref := range refs {
		if id := Text(ref.Name).Int(); ref == IDRef(id) {
			wanted = append(wanted, Selector{ID: id, Containers: true})
			c.reserve(id)
		}
		for _, byName := range []Selector{{Name: ref.Name}, ContainerSelector(0, ref.Name)} {
			if slices.Contains(byName.Refs(), ref) {
				wanted = append(wanted, byName)
			}
		}
	}
	Each(len(wanted), func(i int) error {
		_, err := c.look(ctx, wanted[i]) // the draft reports the same error later
		return err
	})
}

// Guests reads all guests of a type in the order of their ids, several at a time. It warns of those that cannot be read.
func (c *Client) Guests(ctx context.Context, kind string) (guests []*Guest, err error) {
	names, err := c.roll(ctx, selectorFor(kind, 0, ""))
	if err != nil {
		return nil, err
	}
	guests = make([]*Guest, len(names.all))
	failures := Each(len(guests), func(i int) (err error) {
		row := names.all[i]
		if err = names.silent[row.Node]; err == nil {
			if guests[i], err = c.Read(ctx, row.place()); err == nil {
				guests[i].Pool = string(row.Pool)
			}
		}
		if isSilent(err) {
			c.run.Warn(fmt.Sprintf("node '%s' does not answer, so its guests are left out", row.Node))
		} else if !IsGone(err) {
			return err
		}
		guests[i] = nil
		return nil
	})
	guests = slices.DeleteFunc(guests, func(guest *Guest) bool { return guest == nil })
	slices.SortFunc(guests, func(a, b *Guest) int { return a.ID - b.ID })
	return guests, cmp.Or(failures...)
}

func futures(ctx context.Context) map[module.Ref]*Guest {
	return module.Notes[module.Ref, *Guest](ctx, "futures")
}

// Expect tells the preview what a guest will be. One that is yet to be made has no digest.
func Expect(ctx context.Context, future *Guest) {
	for _, ref := range selectorFor(future.Type, future.ID, future.Name()).Refs() {
		futures(ctx)[ref] = future
	}
}

func expected(ctx context.Context, wanted Selector) *Guest {
	future := futures(ctx)[wanted.Refs()[0]]
	if future == nil || !wanted.takes(future.Type) {
		return nil
	}
	guest := *future
	guest.Config = maps.Clone(future.Config)
	return &guest
}
