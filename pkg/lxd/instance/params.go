// Package instance manages the containers and virtual machines of an LXD or Incus server.
package instance

import (
	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/lifecycle"
	"github.com/brisk-virt/brisk.virt/pkg/lxd"
)

const defaultTimeout = 30

// Params are the options of one instance, apart from its name.
type Params struct {
	Project, Target, Type string
	State                 lifecycle.State
	Source                any
	Rebuild, Restart      string

	Architecture    string
	Description     *string
	Ephemeral       *bool
	Config, Devices map[string]any
	OverrideDevices map[string]any
	Profiles        []string
	MergeDevices    bool
	IgnoreVolatile  bool

	Timeout   int
	ForceStop bool

	WaitForIPv4       bool
	WaitForInterfaces []string
	WaitIsReady       bool
	ReadyTimeout      int
	WaitForCloudInit  bool
	CloudInitTimeout  int
	CheckInterval     float64
}

// Spec declares the options.
func (p *Params) Spec() argspec.Spec {
	return argspec.Join(p.identitySpec(), p.settingsSpec(), p.waitSpec())
}

func (p *Params) identitySpec() argspec.Spec {
	return argspec.Spec{Options: []argspec.Option{
		lxd.ProjectOption(&p.Project),
		{Name: "state", Into: &p.State, Default: "started", Choices: []any{"started", "stopped", "restarted", "absent", "frozen", "present"},
			Doc: "The wanted state. V(present) leaves the power state alone, and creates the instance stopped. " +
				"V(restarted) restarts a running instance, and starts one that is stopped.\n\nStopping an ephemeral instance deletes it."},
		{Name: "type", Into: &p.Type, Default: "container", Choices: []any{"container", "virtual-machine"},
			Doc: "What to create. A copy or a migration has the type of its original."},
		{Name: "target", Into: &p.Target, Doc: "The cluster member to create the instance on. An existing instance is never moved."},
		{Name: "source", Into: &p.Source, Doc: "What to create the instance from. An existing instance is only compared with it, unless O(rebuild) is set. " +
			"Either an image's name, such as V(images:debian/12), or a map that is passed to the server whole.\n\n" +
			"C(type: image), the default, takes C(alias) or C(fingerprint), and for another server C(server), C(protocol) " +
			"(C(simplestreams), C(lxd), C(incus) or C(oci)) and, if it is self-signed, C(certificate).\n\n" +
			"C(type: copy) takes C(source), an instance or C(INSTANCE/SNAPSHOT), and C(project). C(type: none) makes an empty instance.\n\n" +
			"C(type: backup) restores C(path), a backup file on the host that runs the module. It takes C(pool), if that is not the one that the instance came from.\n\n" +
			"C(type: migration) copies from another server, and keeps the original. It takes C(server) (a URL or a remote), C(certificate), " +
			"C(project), and C(source) if the name differs there. That server must trust the client certificate."},
		{Name: "rebuild", Into: &p.Rebuild, Default: never, Choices: []any{never, onSourceChange, onImageChange},
			Doc: "When to replace the root disk of an existing instance with the image that O(source) names. B(All files on the root disk are lost.) " +
				"The name, the settings, the MAC addresses and the attached volumes stay.\n\n" +
				"V(on_source_change) acts when O(source) names another alias, tag or fingerprint than the instance was made from. " +
				"V(on_image_change) also acts on a newer build under the same name, and public images get a new build daily. " +
				"For that, the host that runs the module must reach the image server.\n\n" +
				"The image is fetched before the instance stops. The task is refused if the instance has snapshots, or if the server cannot " +
				"rebuild."},
		{Name: "restart", Into: &p.Restart, Default: never, Choices: []any{never, onChange},
			Doc: "Whether to restart a running instance for settings that take effect only at its next start, including those that an " +
				"earlier task has written. " +
				"With V(never), the result says so in C(restart_required)."},
		{Name: "timeout", Into: &p.Timeout, Default: defaultTimeout,
			Doc: "Seconds allowed for a clean shutdown, for the address wait, and for the status Error to clear. " +
				"The last of these waits is at least 15 seconds."},
		{Name: "force_stop", Into: &p.ForceStop, Default: false,
			Doc: "Kill the instance when stopping, restarting or deleting it, instead of shutting it down. " +
				"It also lets the task kill and start an instance that stays in the status Error."},
	}}
}

func (p *Params) settingsSpec() argspec.Spec {
	return argspec.Spec{Options: []argspec.Option{
		{Name: "architecture", Into: &p.Architecture, Doc: "The architecture, under any of its names, such as V(x86_64) or V(amd64)."},
		{Name: "description", Into: &p.Description, Verbatim: true, TakesMasks: true, Doc: "Free text about the instance."},
		{Name: "ephemeral", Into: &p.Ephemeral, Doc: "Whether the server deletes the instance when it stops."},
		{Name: "config", Into: &p.Config, TakesMasks: true, Doc: "Configuration keys to set. Keys that are not listed stay, and an empty or null value removes one. " +
			"Whole numbers and booleans need no quotes. A placeholder from a result, which stands for a hidden secret, keeps the stored value."},
		{Name: "ignore_volatile_options", Into: &p.IgnoreVolatile, Default: false,
			Doc: "Use the C(volatile.*) keys of O(config) only when creating the instance."},
		{Name: "devices", Into: &p.Devices, TakesMasks: true, Doc: "The instance's own devices, by name. They replace all that it has, unless O(merge_devices) is set. " +
			"A C(tpm) device loses its keys when it is removed, so to remove one you must give it as null."},
		{Name: "merge_devices", Into: &p.MergeDevices, Default: false,
			Doc: "Keep the devices that O(devices) does not list. A listed device is replaced whole, and a null one is removed."},
		{Name: "override_devices", Into: &p.OverrideDevices, TakesMasks: true,
			Doc: "Single properties to change in devices that profiles give, by device name, such as C({root: {size: 20GiB}}). " +
				"The instance gets a copy of the device, which no longer follows the profile.\n\n" +
				"An empty or null value removes a property, and a null device removes the copy."},
		{Name: "profiles", Into: &p.Profiles, Doc: "The complete list of profiles, in order. " +
			"Without this option, a new instance gets the profiles of its image on this server, or else C(default)."},
	}}
}

func (p *Params) waitSpec() argspec.Spec {
	return argspec.Spec{Options: []argspec.Option{
		{Name: "wait_for_ipv4_addresses", Into: &p.WaitForIPv4, Default: false,
			Doc: "Wait until each NIC of a running instance has an IPv4 address, and fail after O(timeout). Interfaces that the guest makes itself do not count."},
		{Name: "wait_for_interfaces", Into: &p.WaitForInterfaces, Doc: "Wait for IPv4 addresses on just these interfaces or NIC devices."},
		{Name: "wait_for_container", Type: argspec.Bool, Default: false, Doc: "Has no effect, since every operation is awaited."},
		{Name: "wait_is_ready", Into: &p.WaitIsReady, Default: false,
			Doc: "Wait until commands can run in a running instance. For a virtual machine, that is when its agent answers."},
		{Name: "ready_timeout", Into: &p.ReadyTimeout, Default: 300, Doc: "Seconds allowed for O(wait_is_ready)."},
		{Name: "wait_for_cloud_init", Into: &p.WaitForCloudInit, Default: false,
			Doc: "Wait until cloud-init has finished in a running instance, and fail if it failed. Where it is missing or disabled there is no wait."},
		{Name: "cloud_init_timeout", Into: &p.CloudInitTimeout, Default: 600, Doc: "Seconds allowed for O(wait_for_cloud_init)."},
		{Name: "check_interval", Into: &p.CheckInterval, Default: 5, Doc: "The longest pause between two checks of cloud-init's status, in " +
			"seconds. The first pauses are shorter."},
	}}
}
