package libvirt

import (
	"context"
	"fmt"
	"slices"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
)

// use connects and calls do. A failure to connect names the subject.
func use(ctx context.Context, connection *libvirt.Connection, subject string, do func(*libvirt.Client) error) error {
	client, err := connection.Connect(ctx)
	if err != nil {
		return about(subject, err)
	}
	defer client.Close()
	return do(client)
}

func about(subject string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", subject, err)
}

// withCommand inserts the option for the old commands after state, to which it is the alternative.
func withCommand(spec argspec.Spec, command argspec.Option) argspec.Spec {
	state := slices.IndexFunc(spec.Options, func(option argspec.Option) bool { return option.Name == "state" })
	spec.Options = slices.Insert(spec.Options, state+1, command)
	return spec
}
