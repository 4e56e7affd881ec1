// Package volume manages the volumes of libvirt's storage pools.
package volume

import (
	"cmp"
	"fmt"

	"github.com/beevik/etree"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/seed"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// Operation is what a task does with a volume.
type Operation int

// The operations. The first two are the states present and absent.
const (
	Create Operation = iota + 1
	Delete
	Wipe
	// WriteSeed is like Create, but uses only cloudinit_config.
	WriteSeed
	// Look only reads the volume, and LookAtPool only its pool.
	Look
	LookAtPool
)

// Wish is what a task wants of one volume.
type Wish struct {
	Name string
	// Operation, if set, stands in for the state.
	Operation Operation
	// Outcome is filled when the job has ended.
	Outcome Outcome

	pool, state                string
	xml                        *string
	givenCapacity              *int64
	givenFormat                string
	cloneSource, backingVolume string
	sourcePool                 string
	upload, url, checksum      string
	cloudInit                  map[string]any
	wipe, force                bool

	client *libvirt.Client
	run    *module.Run
	// definition is what a new volume is made from. Capacity is 0 and format "" when left open.
	definition *etree.Element
	capacity   uint64
	format     string
	isSeed     bool
	naming     xmldef.Naming
	// paddedBacking is the XML's backing image, if its path has spaces around it.
	paddedBacking string
	// download is nil without a url.
	download *download
	// These are for a Part. formatIsDefault means that an existing volume may have another, and looksAfresh that the file itself is read.
	formatIsDefault, looksAfresh, keepsInstanceID bool
	// givenSeed may hold placeholders. Each observation resolves them into seed.
	givenSeed, seed seed.Files
}

func (v *Wish) Spec() argspec.Spec {
	return argspec.Spec{
		Options: []argspec.Option{
			{Name: "name", Into: &v.Name, Aliases: []string{"volume"}, Selects: "give the volume's name",
				Doc: "The volume's name. When a volume is created, a name in O(xml) overrides this one. " +
					"When deleting or wiping, the two must agree."},
			{Name: "pool", Into: &v.pool, Required: true, Selects: "give the pool's name", Doc: "The pool that holds the volume. It must be active."},
			{Name: "state", Into: &v.state, Choices: []any{"present", "absent"},
				Doc: "V(present) creates the volume, or grows it to the capacity given. V(absent) deletes it."},
			{Name: "xml", Into: &v.xml, Doc: "The text of a C(<volume>) definition. For an existing volume, only the capacity is applied."},
			{Name: "capacity", Into: &v.givenCapacity, Type: argspec.Bytes,
				Doc: "The minimum size that the guest sees, such as V(20G). It overrides the one in O(xml). A number under 1 MiB needs a unit."},
			{Name: "format", Into: &v.givenFormat, Doc: "The format of a new volume, such as V(qcow2) or V(raw). It overrides the one in O(xml).\n\n" +
				"By default V(qcow2) with O(backing_volume), the source's for a clone without O(xml), and otherwise the pool's choice. " +
				"A volume with a name such as V(web.qcow2) is made raw only if this says V(raw)."},
			{Name: "clone_source", Into: &v.cloneSource, Doc: "A volume to copy a new volume from."},
			{Name: "backing_volume", Into: &v.backingVolume, Doc: "A volume that a new volume is an overlay of."},
			{Name: "source_pool", Into: &v.sourcePool, Doc: "The pool of O(clone_source) or O(backing_volume), if it is not O(pool)."},
			{Name: "upload", Into: &v.upload, Type: argspec.Path,
				Doc: "A file, on the host that runs the module, to fill a new volume with. It is not converted, and its holes are kept.\n\n" +
					"A compressed file, an archive or a web page is refused unless O(format) is V(raw)."},
			{Name: "url", Into: &v.url,
				Doc: "An HTTP or HTTPS address to fill a new volume from, as O(upload) does from a file. The host that runs the module downloads it " +
					"to E(TMPDIR), or else to C(/var/tmp), and nothing is written to the pool until it is whole. An existing volume is not downloaded again."},
			{Name: "checksum", Into: &v.checksum,
				Doc: "The checksum that the download from O(url) must have, as V(sha256:DIGITS), or as V(sha512:URL) for a list of sums " +
					"that names the file. " +
					"The algorithms are V(md5), V(sha1), V(sha224), V(sha256), V(sha384) and V(sha512)."},
			{Name: "cloudinit_config", Into: &v.cloudInit, TakesMasks: true,
				Doc: "Makes the volume a seed disk for cloud-init, from the keys C(USERDATA), C(METADATA) and C(NETWORK_CONFIG). " +
					"A dictionary is written as YAML, and text as it is. The disk is replaced only when its content differs. " +
					"The text (hidden), as an export gives it, keeps the stored file."},
			{Name: "wipe", Into: &v.wipe, Default: false, Doc: "Overwrites the volume's data before deleting it."},
			{Name: "force", Into: &v.force, Default: false,
				Doc: "Goes ahead although a guest or another volume uses the volume, or a running guest writes to its source. " +
					"The users are not stopped, changed or deleted."},
		},
		MutuallyExclusive: [][]string{{"clone_source", "backing_volume", "upload", "url"},
			{"cloudinit_config", "upload"}, {"cloudinit_config", "url"}, {"cloudinit_config", "backing_volume"}},
		RequiredBy: map[string][]string{"checksum": {"url"}},
	}
}

func (v *Wish) String() string {
	if v.Operation == LookAtPool {
		return fmt.Sprintf("pool %q", v.pool)
	}
	return fmt.Sprintf("volume %q in pool %q", v.Name, v.pool)
}

func (v *Wish) Locks() []string {
	if v.onlyReads() {
		return nil
	}
	return []string{libvirt.LockName("volume", v.pool+"/"+v.Name)}
}

// source is the volume that a new one is a copy or an overlay of. It has no Name if there is none.
func (v *Wish) source() module.Ref {
	return libvirt.VolumeRef(cmp.Or(v.sourcePool, v.pool), cmp.Or(v.cloneSource, v.backingVolume))
}

// file names what a new volume is filled from, or is empty.
func (v *Wish) file() string {
	if v.download != nil {
		return shown(v.download.from)
	}
	return v.upload
}

func (v *Wish) creates() bool { return v.Operation == Create || v.Operation == WriteSeed }

func (v *Wish) removes() bool { return v.Operation == Delete || v.Operation == Wipe }

func (v *Wish) onlyReads() bool { return !v.creates() && !v.removes() }

func (v *Wish) On(client *libvirt.Client) module.Job {
	v.client = client
	return module.NewJob(v.run, v)
}

// MakesEmptySeed tells whether cloudinit_config has nothing to put on a disk.
func (v *Wish) MakesEmptySeed() bool { return v.isSeed && v.givenSeed == nil }
