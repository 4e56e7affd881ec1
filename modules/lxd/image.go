package lxd

import (
	"github.com/brisk-virt/brisk.virt/pkg/lxd"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/image"
	"github.com/brisk-virt/brisk.virt/pkg/lxd/object"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

func imageModules() []module.Module {
	return singles(names{LXD: "lxd_image", Incus: "incus_image"}, imageDoc,
		func() module.Wish[*lxd.Client] { return new(image.Wish) })
}

func imageDoc() module.Doc {
	return module.Doc{
		Summary: "Manage an LXD or Incus image",
		Description: "Brings an image into the server's store from a file, from another server or from an instance, names it, and deletes it.\n\n" +
			"An image is identified by its fingerprint, so a file is uploaded only when its content is new. " +
			"A task that changes nothing does not contact the image server.",
		Notes: []string{"A project without C(features.images) uses the default project's images. " +
			"A change through such a project gives a warning, and a deletion is refused."},
		Returns: object.Returns("image", `{"fingerprint": "782b268a29059adc993fa0fc6f16492987d269997a7273dae836981a09ff445f", "aliases": ["debian"],
			"type": "container", "architecture": "x86_64", "size": 2132992, "public": false, "auto_update": true, "profiles": ["default"], "properties": {"os": "Debian"}}`),
		Examples: `
- name: Keep a fresh copy of Debian
  brisk.virt.lxd_image:
    source: images:debian/12
    aliases: [debian]
    auto_update: true

- name: Import a build, and move the alias to it
  brisk.virt.lxd_image:
    path: /srv/images/app-1.4.tar.xz
    aliases: [app, app/1.4]

- name: Import a split image
  brisk.virt.lxd_image:
    path: /srv/images/metadata.tar.xz
    rootfs: /srv/images/disk.qcow2
    aliases: [app-vm]

- name: Publish a snapshot, with the profiles for its instances
  brisk.virt.lxd_image:
    instance: builder
    snapshot: release
    aliases: [app]
    profiles: [default, web]

- name: Delete an image
  brisk.virt.lxd_image:
    aliases: [app/1.3]
    state: absent
`,
	}
}
