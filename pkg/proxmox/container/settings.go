package container

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox/property"
	"github.com/brisk-virt/brisk.virt/pkg/pyvalue"
)

// settings are the options that go into the container's configuration.
type settings struct {
	// plain holds the values of plainSettings, by index.
	plain                   []any
	ostype, ipAddress, disk string
	diskVolume              *volume
	mountVolumes            []mountVolume
	// config is only an option of a fleet's entries.
	netif, mounts, config map[string]any
}

// plainSetting is an option that gives one key its value.
type plainSetting struct {
	name, key string
	kind      argspec.Type
	doc       string
}

func plainSettings() []plainSetting {
	return []plainSetting{
		{"description", "description", argspec.Str, "The notes that the web interface shows. As with every text setting, an empty value removes it."},
		{"tags", "tags", argspec.List, "All of the container's tags. Their order and case do not matter."},
		{"cores", "cores", argspec.Int, "How many of the node's cores the container sees. By default it sees all."},
		{"cpus", "cpulimit", argspec.Int, "The most CPU time that the container gets, in cores. V(0) is no limit."},
		{"cpuunits", "cpuunits", argspec.Int, "The container's weight when guests compete for CPU time."},
		{"memory", "memory", argspec.Int, "Memory in MiB."},
		{"swap", "swap", argspec.Int, "Swap space in MiB."},
		{"onboot", "onboot", argspec.Bool, "Starts the container when its node boots."},
		{"startup", "startup", argspec.List, "The container's place in the order in which the node starts and stops its guests, as in " +
			"C([order=2, up=30])."},
		{"features", "features", argspec.List, "The complete list of the container's features, as in C([nesting=1, \"mount=nfs;cifs\"]). " +
			"Only C(root@pam) with a password may change any but C(nesting), or those of a privileged container."},
		{"nameserver", "nameserver", argspec.Str, "The DNS servers, separated by spaces. By default those of the node."},
		{"searchdomain", "searchdomain", argspec.Str, "The DNS search domains, separated by spaces."},
		{"timezone", "timezone", argspec.Str, "The time zone, as in C(Europe/Paris), or C(host) for the node's."},
		{"hookscript", "hookscript", argspec.Str, "A script that the node runs around each start and stop, as in C(local:snippets/hook.sh). Only for C(root@pam) with a password."},
		{"cmode", "cmode", argspec.Str, "What the console attaches to: C(tty), C(console) or C(shell)."},
	}
}

func (s *settings) spec() argspec.Spec {
	systems := []any{"auto", "debian", "devuan", "ubuntu", "centos", "fedora", "opensuse", "archlinux", "alpine", "gentoo", "nixos", "unmanaged"}
	options := []argspec.Option{
		{Name: "ostype", Into: &s.ostype, Default: "auto", Choices: systems, Doc: "The distribution, for which the server sets the container up. With V(auto), the server finds out."},
		{Name: "netif", Into: &s.netif, Doc: "Network devices C(net0) to C(net31), each as in C(name=eth0,bridge=vmbr0,ip=dhcp).\n\n" +
			"The text describes the whole device, except that it keeps its MAC address unless C(hwaddr) is given."},
		{Name: "ip_address", Into: &s.ipAddress, Doc: "A task with this option is refused, since only OpenVZ containers had the setting. " +
			"Give the address in O(netif)."},
		{Name: "disk", Into: &s.disk, AnyScalar: true,
			Doc: "The root disk: C(local-lvm:8) is 8 GiB on that storage, and C(8) is 8 GiB on the storage that O(storage) names. " +
				"Options follow after commas. By default a new container gets 4 GiB.\n\n" +
				"A disk that exists keeps its volume, and the options that the task leaves out. It grows to the size, and never shrinks."},
		{Name: "disk_volume", Into: &s.diskVolume, Doc: "The root disk, as in O(disk), but with a key for each part."},
		{Name: "mounts", Into: &s.mounts, Doc: "Mount points C(mp0) to C(mp255), written and updated as O(disk) is: C(local-lvm:8,mp=/data,backup=1).\n\n" +
			"C(/srv/share,mp=/share) binds a folder of the node, which only C(root@pam) with a password may do."},
		{Name: "mount_volumes", Into: &s.mountVolumes, Doc: "Mount points, as in O(mounts), but with a key for each part."},
	}
	if s.plain == nil {
		s.plain = make([]any, len(plainSettings()))
	}
	for i, setting := range plainSettings() {
		option := argspec.Option{Name: setting.name, Into: &s.plain[i], Type: setting.kind, Doc: setting.doc, TakesMasks: setting.name == "description"}
		if setting.kind == argspec.List {
			option.Elements = argspec.Str
		} else if setting.name == "cmode" {
			option.Choices = []any{"tty", "console", "shell"}
		}
		options = append(options, option)
	}
	return argspec.Spec{Options: options}
}

// isKey tells whether a task can set the key.
func isKey(key string) bool {
	const withoutPlainOption = "arch console debug entrypoint ostype protection rootfs tty"
	return property.ContainerFamily(key) != "" && !isUnused(key) || slices.Contains(strings.Fields(withoutPlainOption), key) ||
		slices.ContainsFunc(plainSettings(), func(s plainSetting) bool { return s.key == key })
}

// takesText tells the keys for which it matters how a boolean or a fraction was spelled.
func takesText(key string) bool {
	return key == "entrypoint" || key == "tags" || slices.ContainsFunc(plainSettings(), func(s plainSetting) bool { return s.key == key && s.kind == argspec.Str })
}

func isUnused(key string) bool { return property.ContainerFamily(key) == "unused" }

// pair is one key's value as an option gives it.
type pair struct {
	option, key string
	value       any
}

func (s *settings) pairs() (all []pair, err error) {
	for i, setting := range plainSettings() {
		all = append(all, pair{setting.name, setting.key, s.plain[i]})
	}
	// Playbooks pass any setting through netif, as the Python module lets them.
	for _, dict := range []pair{{option: "netif", value: s.netif}, {option: "mounts", value: s.mounts}, {option: "config", value: s.config}} {
		values, _ := dict.value.(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(values)) {
			all = append(all, pair{dict.option, key, values[key]})
		}
	}
	if s.ostype != "auto" {
		all = append(all, pair{"ostype", "ostype", s.ostype})
	}
	if s.disk != "" {
		all = append(all, pair{"disk", "rootfs", s.disk})
	}
	if s.diskVolume != nil {
		text, err := s.diskVolume.text("")
		if all = append(all, pair{"disk_volume", "rootfs", text}); err != nil {
			return nil, fmt.Errorf("disk_volume: %w", err)
		}
	}
	for _, mount := range s.mountVolumes {
		text, err := mount.text(mount.mountpoint)
		if all = append(all, pair{"mount_volumes", strings.TrimSpace(mount.id), text}); err != nil {
			return nil, fmt.Errorf("mount_volumes: %s: %w", mount.id, err)
		}
	}
	return all, nil
}

// wantedConfig turns the task's settings into API keys and values.
func (c *Wish) wantedConfig() (proxmox.Params, error) {
	pairs, err := c.pairs()
	if err != nil {
		return nil, err
	}
	for _, key := range slices.Compact(slices.Sorted(slices.Values(property.List(strings.Join(c.remove, ","))))) {
		pairs = append(pairs, pair{"delete", key, ""})
	}
	wanted := proxmox.Params{}.Set("hostname", c.hostname)
	for _, p := range slices.DeleteFunc(pairs, func(p pair) bool { return p.value == nil }) {
		if _, twice := wanted[p.key]; twice {
			return nil, fmt.Errorf("%s: %s is set by another option too; give it once", p.option, p.key)
		} else if !isKey(p.key) && (p.option != "delete" || !isUnused(p.key) && p.key != "env") {
			return nil, fmt.Errorf("%s: %q is not a key that a task can set or remove; check its spelling against the API's, as in net0 or mp0", p.option, p.key)
		}
		if _, isBool := p.value.(bool); (isBool || module.IsFraction(p.value)) && takesText(p.key) {
			return nil, fmt.Errorf("%s: %s takes text, but YAML read it as %s; quote it", p.option, p.key, pyvalue.Str(p.value))
		}
		if wanted[p.key], err = encode(p.key, p.value); err != nil {
			return nil, fmt.Errorf("%s: %w", p.key, err)
		} else if wanted[p.key] == "" && property.IsMount(p.key) && p.option != "delete" {
			return nil, fmt.Errorf("%s: %s is blank, as from an empty variable; give its value, or remove it with delete", p.option, p.key)
		}
	}
	return wanted, nil
}

// encode gives a value as the API takes it, and refuses what the server would, so that check mode does too.
func encode(key string, value any) (string, error) {
	text := strings.TrimRightFunc(pyvalue.Str(value), unicode.IsSpace)
	switch typed := value.(type) {
	case bool:
		text = property.Switch(text)
	case []any:
		words := make([]string, len(typed))
		for i, item := range typed {
			words[i] = pyvalue.Str(item)
		}
		text = strings.Join(words, ",")
	case map[string]any:
		return "", errors.New("the value must be text, as in key=value,key=value")
	}
	switch {
	case text == "" && slices.Contains([]string{"memory", "ostype", "rootfs"}, key):
		return "", errors.New("every container has it, so it cannot be removed")
	case key == "description":
		text, _ = proxmox.SplitMark(text)
		return text, nil
	case key == "tags":
		return property.Tags(text)
	case key == "nameserver", key == "searchdomain":
		return strings.Join(property.List(text), " "), nil
	case key == "features":
		text = joinFileSystems(text)
	}
	return checkItems(key, strings.TrimSpace(text))
}

// joinFileSystems converts mount=nfs,cifs to mount=nfs;cifs, which is the only form that the server accepts.
func joinFileSystems(features string) string {
	var items []string
	for item := range strings.SplitSeq(property.Tidy(features), ",") {
		if last := len(items) - 1; last >= 0 && strings.HasPrefix(items[last], "mount=") && !strings.Contains(item, "=") {
			items[last] += ";" + item
		} else {
			items = append(items, item)
		}
	}
	return strings.Join(items, ",")
}

func checkItems(key, text string) (string, error) {
	format, structured := property.ContainerFormatOf(key)
	if !structured && strings.ContainsAny(text, "\r\n") {
		return "", errors.New("the value must be one line")
	} else if !structured || text == "" {
		return text, nil
	}
	items, err := format.Parse(text)
	switch {
	case err != nil:
	case property.IsMount(key):
		err = checkMount(key, items)
	case format == property.Veth() && items["name"] == "":
		err = errors.New("the interface's name is missing; write it as name=eth0,bridge=vmbr0,ip=dhcp")
	}
	return property.Tidy(text), err
}
