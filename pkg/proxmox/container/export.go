package container

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/lifecycle"
	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox/property"
)

// export describes a container as an entry. Each of its own volumes becomes a request for a new one of that size.
func export(ctx context.Context, client *proxmox.Client, run *module.Run, guest *proxmox.Guest) (module.Data, error) {
	if guest.Finished() != nil || guest.LacksSettings() {
		run.Warn(fmt.Sprintf("%s is left out, since it is not finished", guest.Label()))
		return nil, nil
	}
	state := map[lifecycle.State]string{proxmox.Running: "started", proxmox.Stopped: "stopped", proxmox.Template: "template"}[guest.State]
	entry := module.Data{"vmid": guest.ID, "node": guest.Node, "state": state}.Put("pool", guest.Pool)
	if guest.Config["unprivileged"] != "1" {
		entry["unprivileged"] = false
	}
	// A key that is a number would be taken for the id.
	if strings.Trim(guest.Name(), "0123456789") == "" {
		entry.Put("hostname", guest.Name())
	}
	for _, key := range slices.Sorted(maps.Keys(guest.Config)) {
		switch value := strings.TrimRight(guest.Config[key], " \n"); {
		case isUnused(key), slices.Contains(strings.Fields("hostname lock parent snaptime template unprivileged"), key):
		case !isKey(key):
			run.Warn(fmt.Sprintf("%s: the key %s is left out, since no task can set it", guest.Label(), key))
		case property.IsMount(key):
			place(entry, key, asNew(guest, key))
		case !property.SameForContainer(key, value, ""):
			place(entry, key, value)
		}
	}
	image, err := likelyImage(ctx, client, guest)
	return entry.Put("ostemplate", image), err
}

// asNew gives a mount as a task would ask for it. What is not the container's own keeps its name.
func asNew(guest *proxmox.Guest, key string) string {
	items := mount(guest.Config[key])
	if guest.OwnVolume(key, guest.Config[key]) != "" {
		items["file"] = items.Storage() + ":" + strconv.FormatFloat(float64(items.Size())/float64(property.GiB), 'f', -1, 64)
	}
	delete(items, "size")
	return printMount(items)
}

// place puts a key's value under its option, in that option's type. What no option can hold goes under config.
func place(entry module.Data, key, value string) {
	if option := map[string]string{"rootfs": "disk", "ostype": "ostype"}[key]; option != "" {
		entry[option] = value
		return
	}
	for _, setting := range plainSettings() {
		if typed, fits := decode(setting, value); setting.key == key && fits {
			entry[setting.name] = typed
			return
		}
	}
	holder := cmp.Or(map[string]string{"net": "netif", "mp": "mounts"}[property.ContainerFamily(key)], "config")
	if entry[holder] == nil {
		entry[holder] = module.Data{}
	}
	entry[holder].(module.Data)[key] = value
}

func decode(setting plainSetting, value string) (typed any, fits bool) {
	switch {
	case setting.kind == argspec.Int:
		whole, err := strconv.Atoi(value)
		return whole, err == nil
	case setting.kind == argspec.Bool:
		return property.Switch(value) == "1", true
	case setting.name == "tags":
		return property.List(value), true
	case setting.kind == argspec.List:
		return strings.Split(value, ","), true
	}
	return value, true
}

// likelyImage is the node's last template, by name, of the container's distribution. The server does not record which one it was made from.
func likelyImage(ctx context.Context, client *proxmox.Client, guest *proxmox.Guest) (image string, err error) {
	storages, err := client.StoragesFor(ctx, guest.Node, "vztmpl")
	if err != nil {
		return "", err
	}
	for _, storage := range storages.For("vztmpl") {
		files, err := client.Files(ctx, guest.Node, storage, "vztmpl")
		if err != nil && !proxmox.IsDeclined(err) {
			return "", err
		}
		for _, file := range files {
			if name := path.Base(file.VolID); strings.HasPrefix(name, guest.Config["ostype"]+"-") && (image == "" || name > path.Base(image)) {
				image = file.VolID
			}
		}
	}
	return image, nil
}
