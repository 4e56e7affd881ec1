package instance

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/canonical/lxd/shared/api"
	"github.com/canonical/lxd/shared/osarch"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// Wish is what a task wants of one instance.
type Wish struct {
	Name string
	Params

	client *lxd.Client
	run    *module.Run
	// What the task gives may hold placeholders. Each observation resolves them into config, devices, overrides and description.
	givenConfig, config       map[string]string
	givenDevices, devices     lxd.Devices
	givenOverrides, overrides lxd.Devices
	description               string
	// inherited holds the profiles' devices, if an override needs them.
	inherited lxd.Devices
	// answers holds what the image server has said of each alias, and fetched the fingerprint that the daemon has then downloaded.
	answers map[string]func() ([]string, error)
	fetched string
	// twin is the instance in the backup, while the one that was restored from it is unused.
	twin *api.Instance
	// brokenSince is when the status Error was first seen. It is zero under any other status.
	brokenSince time.Time
}

// Spec implements module.Wish.
func (in *Wish) Spec() argspec.Spec {
	name := argspec.Option{Name: "name", Into: &in.Name, Required: true, Doc: "The instance's name."}
	return argspec.Join(argspec.Spec{Options: []argspec.Option{name}}, in.Params.Spec())
}

// Check implements module.Wish.
func (in *Wish) Check(run *module.Run) error {
	in.run, in.answers = run, map[string]func() ([]string, error){}
	run.Secret(sourceSecrets(in.Source)...)
	if err := in.parse(); err != nil {
		return fmt.Errorf("%s: %w", in, err)
	}
	return nil
}

// On implements module.Wish.
func (in *Wish) On(client *lxd.Client) module.Job {
	in.client = client.In(in.Project)
	in.Project = in.client.Project
	return module.NewJob(in.run, in)
}

func (in *Wish) parse() (err error) {
	if err := checkName(in.Name); err != nil {
		return err
	}
	if in.config, err = lxd.ParseConfig("config", in.Config); err != nil {
		return err
	}
	if in.devices, err = lxd.ParseDevices(in.Devices); err != nil {
		return err
	}
	if in.overrides, err = lxd.ParseSections("override_devices", in.OverrideDevices); err != nil {
		return err
	}
	// A configuration that was copied from the server may include another instance's mark.
	if in.config[lxd.MarkKey] != "" {
		delete(in.config, lxd.MarkKey)
	}
	in.givenConfig, in.givenDevices, in.givenOverrides = in.config, in.devices, in.overrides
	if err := lxd.CheckDevices(in.devices); err != nil {
		return err
	}
	if in.Architecture != "" {
		id, err := osarch.ArchitectureId(in.Architecture)
		if err != nil {
			return fmt.Errorf("architecture %q is unknown; use a name such as x86_64 or aarch64", in.Architecture)
		}
		in.Architecture, _ = osarch.ArchitectureName(id)
	}
	if in.CheckInterval <= 0 {
		return errors.New("check_interval must be more than 0 seconds")
	}
	// `profiles: ""` and `profiles: a, b` arrive split but untrimmed.
	in.Profiles, in.WaitForInterfaces = trimmed(in.Profiles), trimmed(in.WaitForInterfaces)
	return nil
}

func trimmed(names []string) []string {
	if names == nil {
		return nil
	}
	kept := []string{}
	for _, name := range names {
		if name = strings.TrimSpace(name); name != "" {
			kept = append(kept, name)
		}
	}
	return kept
}

func checkName(name string) error {
	const digits = "0123456789"
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ-" + digits
	if len(name) > 63 || strings.Trim(name, digits) == "" || strings.Trim(name, "-") != name || strings.Trim(name, allowed) != "" {
		return errors.New("the name is not valid; use up to 63 ASCII letters, digits and hyphens, starting with a letter and not ending in a hyphen")
	}
	return nil
}

func (in *Wish) String() string { return lxd.Describe("instance", in.Name, in.Project) }

// Locks implements module.Resource.
func (in *Wish) Locks() []string { return []string{in.client.LockName(in.path())} }

func (in *Wish) path(more ...string) string {
	return lxd.Path(append([]string{"instances", in.Name}, more...)...)
}

// lastingConfig is the part of the task's config that holds after creation too.
func (in *Wish) lastingConfig() map[string]string {
	if !in.IgnoreVolatile {
		return in.config
	}
	return lxd.WithoutVolatile(in.config)
}

// whenIdle delays a step while the server works on the instance or reads from it, as for a copy.
func (in *Wish) whenIdle(do func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		if err := in.client.AwaitIdle(ctx, in.path()); err != nil {
			return module.Refused(err)
		}
		return do(ctx)
	}
}

// write sends a request. If another job was in the way, it waits for that job, so that the next plan sees its result.
func (in *Wish) write(ctx context.Context, request lxd.Request) error {
	_, err := in.client.Write(ctx, request)
	err = lxd.Scrub(err, append(slices.AppendSeq(slices.Collect(maps.Values(in.devices)), maps.Values(in.overrides)), in.config)...)
	if lxd.IsBusy(err) || lxd.IsNotFound(err) && request.Method != http.MethodPost {
		if err := in.client.AwaitIdle(ctx, in.path()); err != nil {
			return module.Refused(err)
		}
		return module.Conflict(err)
	}
	return err
}
