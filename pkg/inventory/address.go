package inventory

import (
	"context"
	"fmt"
	"net/netip"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/poll"
)

// Addressing holds the options that every plugin has for its guests' addresses.
type Addressing struct {
	SetHost      bool
	AgentTimeout int
}

// Spec declares the options.
func (a *Addressing) Spec() argspec.Spec {
	return argspec.Spec{Options: []argspec.Option{
		{Name: "set_ansible_host", Into: &a.SetHost, Default: true,
			Doc: "Sets C(ansible_host) to the guest's own address. Turn it off to connect by name, or to set the variable in C(group_vars)."},
		{Name: "agent_timeout", Into: &a.AgentTimeout, Default: 5,
			Doc: "Seconds that the agent of a virtual machine has to answer. Silent agents give one warning, and their guests stay in the inventory."},
	}}
}

// ForAgent bounds the wait for one guest's agent.
func (a *Addressing) ForAgent(ctx context.Context) (context.Context, context.CancelFunc) {
	patience := poll.Seconds(max(a.AgentTimeout, 1))
	return context.WithTimeoutCause(ctx, patience, fmt.Errorf("no answer within %s; check the agent, or raise agent_timeout", patience))
}

// Best picks the first address that another machine can reach, and prefers one family. Each may have a prefix length.
func Best(addresses []string, preferIPv6 bool) (best string) {
	for _, text := range addresses {
		text, _, _ = strings.Cut(text, "/")
		address, err := netip.ParseAddr(text)
		if err != nil || !address.IsGlobalUnicast() || address.Zone() != "" {
			continue
		} else if address.Is6() == preferIPv6 {
			return text
		} else if best == "" {
			best = text
		}
	}
	return best
}

// Each calls read for all the items, some at a time, and returns the first error.
func Each[T any](items []T, atOnce int, read func(T) error) error {
	var group errgroup.Group
	group.SetLimit(atOnce)
	for _, item := range items {
		group.Go(func() error { return module.Guard(func() error { return read(item) }) })
	}
	return group.Wait()
}
