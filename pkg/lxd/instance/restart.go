package instance

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/canonical/lxd/shared"
	"github.com/canonical/lxd/shared/api"

	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// The values of the options restart and rebuild.
const (
	never          = "never"
	onChange       = "on_change"
	onSourceChange = "on_source_change"
	onImageChange  = "on_image_change"
)

const rootSize = "root.size"

// readsAtStart tells whether a change of the key only takes effect when the instance starts.
func readsAtStart(instance *api.Instance, key string) bool {
	prefixes := []string{"raw.idmap", "cloud-init.", "user.user-data", "user.vendor-data", "user.network-config", "security.selinux.", "systemd.credential"}
	switch {
	case instance.Type == string(api.InstanceTypeVM):
		prefixes = append(prefixes, "raw.", "agent.nic_config", "limits.memory.hugepages", "migration.stateful", "smbios11.",
			"security.agent.metrics", "security.csm", "security.iommu", "security.secureboot", "security.sev")
	case isOCI(instance):
		// In a container that is not OCI, these keys only affect commands that are run in it, and apply at once.
		prefixes = append(prefixes, "environment.", "oci.")
		fallthrough
	default:
		prefixes = append(prefixes, "raw.lxc", "raw.seccomp", "limits.kernel.", "linux.sysctl.", "nvidia.",
			"security.bpffs.", "security.delegate_bpf", "security.idmap.", "security.nesting", "security.privileged", "security.syscalls.")
	}
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
}

// MayWaitForStart tells whether some type of instance takes up a key only when it starts.
func MayWaitForStart(key string) bool {
	vm, oci := &api.Instance{Type: string(api.InstanceTypeVM)}, &api.Instance{Config: map[string]string{"image.type": "oci"}}
	return readsAtStart(vm, key) || readsAtStart(oci, key)
}

// sameEffect tells whether two values of a key mean the same. A boolean that is set to its default equals an unset one.
func sameEffect(key, a, b string) bool {
	if !strings.HasPrefix(key, "security.") && key != "nvidia.runtime" && key != "limits.memory.hugepages" && key != "migration.stateful" {
		return a == b
	}
	isOn, isOff := shared.IsTrue, shared.IsFalseOrEmpty
	if key == "security.secureboot" || key == "security.agent.metrics" || key == "security.syscalls.deny_default" {
		isOn, isOff = shared.IsTrueOrEmpty, shared.IsFalse
	}
	return a == b || isOn(a) && isOn(b) || isOff(a) && isOff(b)
}

func isLive(instance *api.Instance) bool {
	return stateOf(instance) == Started || stateOf(instance) == Frozen
}

// currentRun returns a value that changes each time the instance starts.
func currentRun(instance *api.Instance) string {
	return strconv.FormatInt(instance.LastUsedAt.UnixNano(), 10)
}

// awaitingStart lists the settings that tasks have changed since the instance started, and that have not taken effect.
func awaitingStart(instance *api.Instance) []string {
	if fields := strings.Fields(instance.Config[lxd.RestartKey]); isLive(instance) && len(fields) > 0 && fields[0] == currentRun(instance) {
		return fields[1:]
	}
	return nil
}

// readDeferred lists the settings that the task changes in a running instance, and that only count from the next start.
func (in *Wish) readDeferred(ctx context.Context, catalog *lxd.Catalog, found *api.Instance) (keys []string, err error) {
	after := in.settingsOver(found.Writable())
	edited := slices.ContainsFunc(lxd.ConfigChanges(found.Config, after.Config), func(change module.Change) bool {
		return readsAtStart(found, change.Path[0])
	})
	isVM := found.Type == string(api.InstanceTypeVM)
	resized := isVM && !maps.Equal(rootDisk(found.Devices), rootDisk(after.Devices))
	if !isLive(found) || !edited && !resized && slices.Equal(found.Profiles, after.Profiles) {
		return nil, nil
	}
	expanded, _, err := fromProfiles(ctx, catalog, in.client, after.Profiles, nil)
	if err != nil {
		return nil, err
	}
	maps.Copy(expanded.Config, after.Config)
	maps.Copy(expanded.Devices, after.Devices)
	keys = deferredKeys(found, expanded.Config)
	if isVM && rootDisk(found.ExpandedDevices)["size"] != rootDisk(expanded.Devices)["size"] {
		keys = append(keys, rootSize)
	}
	return keys, nil
}

// DeferredByProfile lists the keys that an edit of one of its profiles changes in a running instance, and that only count from
// the next start.
func DeferredByProfile(ctx context.Context, catalog *lxd.Catalog, client *lxd.Client, found *api.Instance, profile string, after map[string]string) ([]string, error) {
	if !isLive(found) {
		return nil, nil
	}
	expanded, _, err := fromProfiles(ctx, catalog, client, found.Profiles, &api.Profile{Name: profile, Config: after})
	if err != nil {
		return nil, err
	}
	maps.Copy(expanded.Config, found.Config)
	return deferredKeys(found, expanded.Config), nil
}

// deferredKeys lists the keys of a new expanded configuration that a running instance takes up only at its next start.
func deferredKeys(found *api.Instance, expanded map[string]string) (keys []string) {
	for _, change := range lxd.ConfigChanges(found.ExpandedConfig, expanded) {
		if key := change.Path[0]; readsAtStart(found, key) && !sameEffect(key, found.ExpandedConfig[key], expanded[key]) {
			keys = append(keys, key)
		}
	}
	return keys
}

// pending lists all the settings that will be waiting for a restart once the task has written its own.
func (in *Wish) pending(found *api.Instance, deferred []string) []string {
	if !isLive(found) || in.State == Absent || in.State == Stopped || in.State == Restarted {
		return nil
	}
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(awaitingStart(found), deferred))))
}

// noteDeferred records in config which settings wait for a restart, so that later tasks know too. It drops a record from
// before the last start.
func (in *Wish) noteDeferred(now *api.Instance, deferred []string, config map[string]string) {
	if keys := in.pending(now, deferred); len(keys) > 0 {
		config[lxd.RestartKey] = currentRun(now) + " " + strings.Join(keys, " ")
	} else if awaitingStart(now) == nil {
		delete(config, lxd.RestartKey)
	}
}

// planRestart tells whether the task restarts the instance to apply its settings. If a restart is needed but not allowed, it
// warns.
func (in *Wish) planRestart(plan *module.Plan, have snapshot) (restarts bool) {
	pending := in.pending(have.instance, have.deferred)
	needed := len(pending) > 0 && !have.upgrade.due
	if plan.Result["restart_required"] = needed && in.Restart != onChange; needed && in.Restart != onChange {
		plan.Warnings = append(plan.Warnings, fmt.Sprintf("it takes up %s only when it starts again; restart it, or set restart to on_change", module.Abridge(pending)))
	}
	return needed && in.Restart == onChange
}
