package libvirt

import (
	"context"

	"github.com/brisk-virt/brisk.virt/pkg/fleet"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

func exportModule() module.Module {
	return module.Module{Name: "virt_export", Group: libvirt.Group, ReadOnly: true, Doc: exportDoc, New: func() module.Task { return &exportTask{} }}
}

type exportTask struct{ libvirt.Connection }

func (t *exportTask) Run(ctx context.Context, run *module.Run) error {
	return use(ctx, &t.Connection, "export", func(client *libvirt.Client) error {
		sections, err := Backend().Export(ctx, run, client)
		if err == nil {
			run.Set(module.Data{"fleet": sections})
		}
		return err
	})
}

func exportDoc() module.Doc {
	return module.Doc{
		Summary: "Describe a libvirt host as a fleet",
		Description: "Returns the host's networks, pools, volumes and guests as arguments for M(brisk.virt.virt_fleet). " +
			"A volume is described by its size, its format and its base. Only a seed disk's content is exported. " +
			"The XML has no UUIDs, no PCI addresses, and none of the devices that libvirt adds. " +
			"Transient objects are left out, with a warning.\n\n" + fleet.ExportHint,
		Returns: fleet.ExportReturns("virt_fleet", `{"volumes": {"web.qcow2": {"pool": "vms", "format": "qcow2", "capacity": "20G"}}, "guests": {"web": {"state": "running", "xml": "<domain type='kvm'>...</domain>"}}}`),
		Examples: `
- name: Read the host
  brisk.virt.virt_export:
  register: host
`,
	}
}
