package volume

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt/storage"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// fills tells whether the task brings the volume's content. Only such tasks set a marker.
func (v *Wish) fills() bool { return v.isSeed || v.file() != "" || v.cloneSource != "" }

// needsMaking tells whether the volume is missing or unfinished. That includes the empty image that a killed qemu-img
// leaves.
func (v *Wish) needsMaking(have snapshot) bool {
	if !have.finished() {
		return true
	}
	sized := v.capacity > 0 || v.backingVolume != "" || v.definition.SelectElement("backingStore") != nil
	return have.volume.Type == "file" && have.volume.Capacity == 0 && have.volume.Physical < 1<<20 && isImage(v.format) && sized && !v.fills()
}

func (v *Wish) planCreation(plan *module.Plan, have snapshot) error {
	if err := v.checkPoolTakesContent(have); err != nil {
		return err
	}
	if v.xml != nil {
		if err := xmldef.CheckEncoding(v.definition); err != nil {
			return err
		}
	}
	if have.volume != nil {
		v.guardUnfinished(plan, have)
	}
	changes := []module.Change{module.Changed(have.state(), "present", "state")}
	if v.isSeed {
		plan.Add("write seed", v.claiming(have, v.run.Owner(), v.writeSeed), append(changes, v.seedChanges(nil)...)...)
		return nil
	}
	note := func(key string, value any) {
		if value != "" && value != uint64(0) {
			changes = append(changes, module.Changed(nil, value, key))
		}
	}
	note("capacity", v.capacity)
	note("format", v.format)
	note("clone_source", v.cloneSource)
	note("backing_volume", v.backingVolume)
	note("source_pool", v.sourcePool)
	note("upload", v.upload)
	if v.download != nil {
		note("url", v.file())
	}
	if have.volume != nil && have.marker != nil && !v.fills() {
		return nil
	}
	if err := v.checkSource(plan, have); err != nil {
		return err
	}
	if err := v.checkName(have); err != nil {
		return err
	}
	v.guardOrigin(plan, have)
	action, do := "create", v.createEmpty
	if v.upload != "" {
		action, do = "upload", v.createFromFile
	} else if v.download != nil {
		action, do = "download", v.createFromURL
	} else if v.cloneSource != "" {
		action, do = "clone", v.createClone
	}
	plan.Add(action, v.claiming(have, v.run.Owner(), do), changes...)
	return nil
}

// guardUnfinished protects a marked volume that somebody has completed by hand, or has come to rely on.
func (v *Wish) guardUnfinished(plan *module.Plan, have snapshot) {
	plan.Destructive = true
	remedy := "delete the volume to start again"
	if have.marker != nil {
		remedy += fmt.Sprintf(", or delete the volume %q to keep it as it is", have.marker.Name)
	}
	switch {
	case have.marker != nil && (!v.fills() || v.isSeed && !have.partOfSeed):
		plan.Blocked = append(plan.Blocked,
			fmt.Errorf("an earlier run left it unfinished, and this task cannot make its content again; repeat that run, or %s", remedy))
		return
	case v.isSeed:
		v.guardSeed(plan, have)
	default:
		have.usage.Guard(plan, module.Use{
			What: "an earlier run did not finish it, yet it", Users: have.usage.Dependents(have.volume), Remedy: remedy, Forced: v.force,
		})
	}
	plan.Warnings = append(plan.Warnings, "an earlier run did not finish it, so it is made again")
}

func (v *Wish) checkSource(plan *module.Plan, have snapshot) error {
	source := v.source().Name
	var missing error
	switch {
	case source != "" && have.source == nil:
		missing = fmt.Errorf("its source, volume %q, does not exist in an active pool %q; create it first", source, v.source().Scope)
	case have.originUnfinished:
		missing = fmt.Errorf("its source, %s, is unfinished; run the task that creates it again", have.origin)
		missing = module.About(v.source(), missing)
	case errors.Is(have.file.err, fs.ErrNotExist):
		missing = fmt.Errorf("upload: %s does not exist on the host that runs the module; copy it there first", v.upload)
	case v.upload != "":
		if err := v.checkUpload(have.file); err != nil {
			return fmt.Errorf("upload: %w", err)
		}
	case v.download != nil:
		// A download can only be checked in the step.
	case source == "" && v.definition.SelectElement("capacity") == nil && v.definition.SelectElement("backingStore") == nil:
		missing = errors.New("it does not exist, and the task gives neither a capacity nor a source to create it with")
	case v.cloneSource != "":
		if format, _ := have.shapeOf(have.source); format != have.source.Format {
			return fmt.Errorf("its source, volume %q, is a guest's raw disk that starts with a %s header, so libvirt would copy only the image "+
				"inside it; copy the file instead", source, have.source.Format)
		}
	}
	if missing != nil {
		plan.Missing = append(plan.Missing, missing)
	}
	return nil
}

// checkName refuses a volume that would turn out raw under a name that promises an image.
func (v *Wish) checkName(have snapshot) error {
	promised, format := formatByName(v.Name), "raw"
	switch {
	case v.file() != "":
		format = have.file.format
	case v.cloneSource != "" && v.xml == nil && have.source == nil:
		return nil
	case v.cloneSource != "" && v.xml == nil:
		format = have.source.Format
	case v.cloneSource == "" && v.definition.SelectElement("capacity") == nil:
		return nil // it cannot be created at all
	}
	if promised == "" || v.format != "" || format != "raw" {
		return nil
	}
	if v.file() != "" {
		return fmt.Errorf("its name says %s, but %s is raw and is not converted; choose another name, or set format: raw", promised, v.file())
	}
	return fmt.Errorf("its name says %[1]s, but without a format it would be raw; set format: %[1]s, or format: raw", promised)
}

// guardOrigin refuses to copy a source that is being written, or to make an overlay of a base that keeps changing.
func (v *Wish) guardOrigin(plan *module.Plan, have snapshot) {
	if have.origin == (storage.Source{}) {
		return
	}
	writers := slices.DeleteFunc(slices.Clone(have.usage.Disks), func(disk storage.Disk) bool {
		return !disk.Written || disk.Snapshot != "" || !have.usage.Same(disk.Source, have.origin)
	})
	running := slices.DeleteFunc(slices.Clone(writers), func(disk storage.Disk) bool { return !disk.Live && !disk.Saved })
	have.usage.Guard(plan, module.Use{
		What: fmt.Sprintf("its source, %s,", have.origin), Users: storage.GuestUsers(running), Remedy: "shut that down first", Forced: v.force,
	})
	if len(running) == 0 && len(writers) > 0 && !v.fills() {
		plan.Warnings = append(plan.Warnings, fmt.Sprintf("its backing image is a disk of %s, and starting that will corrupt it", writers[0].User()))
	}
}
