package libvirt

import (
	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/storage"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/volume"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

func volumeDoc() module.Doc {
	const sample = `{"name": "web.qcow2", "path": "/srv/vms/web.qcow2", "key": "/srv/vms/web.qcow2", "capacity": 21474836480, "XMLDesc": "<volume>...</volume>"}`
	return module.Doc{
		Summary: "Manage a volume in a libvirt storage pool",
		Description: "Creates a volume that is empty, a copy, an overlay, an upload, a download or a cloud-init seed disk. Grows, wipes and deletes it.\n\n" +
			"A source is used at creation only, since a disk that has booted always differs from it. A volume is never shrunk or converted.",
		Notes: []string{
			"While a volume is being filled, a small marker volume C(NAME" + storage.MarkerSuffix + ") exists in the same pool. " +
				"If a task is interrupted, the next task that gives the content fills the volume again from the start.",
			"Without O(force), a volume that a guest, a snapshot or an overlay uses is neither deleted nor wiped, and a backing image is not grown.",
			"The diff hides the content of a seed disk, and the result does not repeat O(cloudinit_config).",
		},
		Returns: append(volume.Returns(), []module.Return{
			{Name: commandCreate, Type: argspec.Dict, When: "with O(state=present) or O(command=create)", Sample: sample,
				Doc: "The volume's C(name), C(path), C(key), C(capacity) in bytes and C(XMLDesc)."},
			{Name: commandSeed, Type: argspec.Dict, When: "with O(command=create_cidata_cdrom)", Sample: sample, Doc: "The same as RV(create)."},
			{Name: commandDelete, Type: argspec.Str, When: "with O(state=absent) or O(command=delete)", Sample: `"Deleted web.qcow2"`, Doc: "What happened."},
			{Name: commandWipe, Type: argspec.Str, When: "with O(command=wipe)", Sample: `"Wiped web.qcow2"`, Doc: "What happened."},
			{Name: commandGetXML, Type: argspec.Raw, When: "with O(command=get_xml)", Sample: `"<volume>...</volume>"`,
				Doc: "The volume's XML, or a dictionary with the key C(Error) if there is no such volume."},
			{Name: commandList, Type: argspec.List, When: "with O(command=list_volumes)", Sample: "[" + sample + "]",
				Doc: "Each volume, sorted by name, with the keys of RV(create) and C(type), C(allocation) and C(info)."},
		}...),
		Examples: `
- name: Upload a cloud image, once
  brisk.virt.virt_volume:
    pool: vms
    name: debian-12.qcow2
    state: present
    upload: /srv/images/debian-12-genericcloud-amd64.qcow2

- name: Download one instead, and verify it
  brisk.virt.virt_volume:
    pool: images
    name: debian-13.qcow2
    state: present
    url: https://cloud.debian.org/images/cloud/trixie/latest/debian-13-genericcloud-amd64.qcow2
    checksum: sha512:https://cloud.debian.org/images/cloud/trixie/latest/SHA512SUMS

- name: Give a guest a disk on top of an image, and grow that when the number rises
  brisk.virt.virt_volume:
    pool: vms
    name: web.qcow2
    state: present
    backing_volume: debian-12.qcow2
    capacity: 20G

- name: Make an independent copy
  brisk.virt.virt_volume:
    pool: vms
    state: present
    clone_source: debian-12.qcow2
    xml: |
      <volume>
        <name>db.qcow2</name>
        <capacity unit='GiB'>50</capacity>
        <target><format type='qcow2'/></target>
      </volume>

- name: Write the guest's cloud-init settings
  brisk.virt.virt_volume:
    pool: vms
    name: web-seed.iso
    state: present
    cloudinit_config:
      METADATA: {instance-id: web, local-hostname: web}
      USERDATA: {packages: [nginx]}

- name: Delete a volume
  brisk.virt.virt_volume:
    pool: vms
    name: web.qcow2
    state: absent
`,
	}
}
