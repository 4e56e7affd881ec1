package proxmox

import (
	"context"
	"fmt"

	"github.com/brisk-virt/brisk.virt/pkg/fleet"
	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox"
)

func exportModule() module.Module {
	return module.Module{Name: "proxmox_export", Group: proxmox.Group, ReadOnly: true, Doc: exportDoc, New: func() module.Task { return &exportTask{} }}
}

type exportTask struct{ proxmox.Connection }

func (t *exportTask) Run(ctx context.Context, run *module.Run) error {
	client, err := t.Connect(ctx, run, proxmox.DefaultTimeout)
	if err != nil {
		return fmt.Errorf("export: %w", err)
	}
	sections, err := Backend().Export(ctx, run, client)
	if err == nil {
		run.Set(module.Data{"fleet": sections})
	}
	return err
}

func exportDoc() module.Doc {
	return module.Doc{
		Summary: "Describe the guests, templates and pools of a Proxmox VE cluster as a fleet",
		Description: "Returns the VMs, containers, template files and pools that the user may see as arguments for M(brisk.virt.proxmox_fleet). " +
			"Each of a guest's own disks is described as a new, empty disk of the same size, so the export holds no data and no snapshots. " +
			"With O(reveal), C(cipassword) is the stored hash.\n\n" +
			"The server records neither where a file came from nor which one a container was made from. A file is therefore exported without a source, " +
			"and a container with a template of its distribution: of those on its node, the last in alphabetical order.\n\n" + fleet.ExportHint,
		Notes:   []string{proxmox.SimulatorNote},
		Returns: fleet.ExportReturns("proxmox_fleet", `{"vms": {"web": {"vmid": 115, "node": "pve1", "state": "started", "cores": 2, "scsi": {"scsi0": "local-lvm:32"}}}}`),
		Examples: `
- name: Read the cluster
  brisk.virt.proxmox_export:
    api_host: pve1.example.org
    api_user: ansible@pve
    api_token_id: ci
    api_token_secret: "{{ pve_token }}"
  register: cluster
`,
	}
}
