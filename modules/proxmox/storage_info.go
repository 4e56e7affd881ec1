package proxmox

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox/property"
	"github.com/brisk-virt/brisk.virt/pkg/pyvalue"
)

func storageInfoModule() module.Module {
	return module.Module{
		Name: "proxmox_storage_info", Group: proxmox.Group, Replaces: "community.proxmox.proxmox_storage_info", ReadOnly: true,
		Doc: storageInfoDoc, New: func() module.Task { return &storageQuery{} },
	}
}

type storageQuery struct {
	proxmox.Connection
	name, kind string
}

func (q *storageQuery) Spec() argspec.Spec {
	return argspec.Join(argspec.Spec{
		Options: []argspec.Option{
			{Name: "storage", Into: &q.name, Aliases: []string{"name"}, Doc: "Only this storage, which must exist."},
			{Name: "type", Into: &q.kind, Doc: "Only the storages of this type, such as C(nfs) or C(lvmthin)."},
		},
		MutuallyExclusive: [][]string{{"storage", "type"}},
	}, q.Connection.Spec())
}

// Run picks a storage from the list, since reading a single storage requires Datastore.Allocate.
func (q *storageQuery) Run(ctx context.Context, run *module.Run) error {
	client, err := q.Connect(ctx, run, proxmox.DefaultTimeout)
	path, name := "/storage", strings.TrimSpace(q.name)
	if kind := strings.TrimSpace(q.kind); kind != "" {
		path += "?type=" + url.QueryEscape(kind)
	}
	var storages []row
	if err == nil {
		err = client.Get(ctx, path, &storages)
	}
	if err != nil {
		return fmt.Errorf("storages: %w", err)
	}
	storages = slices.DeleteFunc(sortedBy(storages, "storage"), func(storage row) bool { return name != "" && storage["storage"] != name })
	if name != "" && len(storages) == 0 {
		return fmt.Errorf("Storage '%s' does not exist, or the user lacks Datastore.Audit on /storage/%[1]s", name) //nolint:staticcheck // playbooks match it
	}
	for _, storage := range storages {
		unpack(storage)
	}
	run.Set(module.Data{"proxmox_storages": storages})
	return nil
}

// unpack turns a storage's compound text values into lists and maps.
func unpack(storage row) {
	for key, value := range storage {
		switch text := pyvalue.Str(value); key {
		case "shared":
			storage[key] = text == "1"
		case "content", "nodes":
			storage[key] = strings.Split(text, ",")
		case "prune-backups":
			storage[key], _ = property.Format{}.Parse(text)
		}
	}
}

func storageInfoDoc() module.Doc {
	return module.Doc{
		Summary:     "List the storages of a Proxmox VE cluster",
		Description: "Returns the configuration of the storages that the user may see.",
		Notes:       []string{proxmox.SimulatorNote},
		Returns: []module.Return{{Name: "proxmox_storages", Type: argspec.List,
			Doc:    "The storages in order of their names, each with the server's own keys. C(content) and C(nodes) are lists, C(prune-backups) is a map, and C(shared) a boolean.",
			Sample: `[{"storage": "nas", "type": "nfs", "content": ["backup", "iso"], "shared": true, "prune-backups": {"keep-last": "7"}}]`}},
		Examples: `
- name: List the NFS storages
  brisk.virt.proxmox_storage_info:
    api_host: pve1.example.org
    api_user: ansible@pve
    api_token_id: ci
    api_token_secret: "{{ pve_token }}"
    type: nfs
  register: shares
`,
	}
}
