package virtvolume

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/beevik/etree"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/seed"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/storage"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// volume is what the task wants of one volume.
type volume struct {
	*task
	client  *libvirt.Client
	command string
	// definition is what a new volume is made from. Capacity is 0 and format "" when left open.
	definition *etree.Element
	capacity   uint64
	format     string
	isSeed     bool
	seed       seed.Files
}

func (v *volume) String() string {
	if v.command == commandList {
		return fmt.Sprintf("pool %q", v.pool)
	}
	return fmt.Sprintf("volume %q in pool %q", v.name, v.pool)
}

func (v *volume) Locks() []string {
	if v.onlyReads() {
		return nil
	}
	return []string{libvirt.LockName("volume", v.pool+"/"+v.name)}
}

func (v *volume) creates() bool { return v.command == commandCreate || v.command == commandSeed }

func (v *volume) removes() bool { return v.command == commandDelete || v.command == commandWipe }

func (v *volume) onlyReads() bool { return !v.creates() && !v.removes() }

func (t *task) wish(command string, run *module.Run) (v *volume, err error) {
	v = &volume{task: t, command: command, definition: etree.NewElement("volume")}
	v.isSeed = command == commandSeed || command == commandCreate && t.cloudInit != nil && t.xml == nil && t.cloneSource == ""
	if command == commandList {
		return v, nil
	}
	if t.xml != nil && (command == commandCreate || v.removes() || t.name == "") {
		if v.definition, err = xmldef.Parse(*t.xml, "volume"); err != nil {
			return nil, err
		}
		inXML := storage.Text(v.definition, "name")
		if inXML != "" && t.name != "" && inXML != t.name {
			if v.removes() {
				return nil, fmt.Errorf("name is %q, but the XML's name is %q, so it is unclear which to %s; give only one", t.name, inXML, command)
			}
			run.Warn(fmt.Sprintf("name is %q, but the XML's name %q is used", t.name, inXML))
		}
		t.name = cmp.Or(inXML, t.name)
	}
	switch {
	case t.name == "":
		return nil, errors.New("the volume has no name; give name, or xml with a <name>")
	case v.isSeed:
		return v, v.readSeed(run)
	case command == commandCreate:
		if t.cloudInit != nil {
			run.Warn("cloudinit_config is ignored beside xml or clone_source")
		}
		if err := v.readShape(); err != nil {
			return nil, fmt.Errorf("%s: %w", v, err)
		}
	}
	return v, nil
}

func (v *volume) readSeed(run *module.Run) (err error) {
	if v.cloudInit == nil {
		return fmt.Errorf("%s: %s needs cloudinit_config", v, commandSeed)
	}
	var unknown []string
	if v.seed, unknown, err = seed.FromConfig(v.cloudInit); err != nil {
		return fmt.Errorf("%s: cloudinit_config: %w", v, err)
	}
	if len(unknown) > 0 {
		run.Warn(fmt.Sprintf("%s: cloudinit_config takes USERDATA, METADATA and NETWORK_CONFIG, and ignores %s", v, strings.Join(unknown, ", ")))
	}
	v.cloneSource, v.definition = "", etree.NewElement("volume")
	xmldef.Ensure(v.definition, "name").SetText(v.name)
	return nil
}

// readShape merges the options into the definition.
func (v *volume) readShape() error {
	xmldef.Ensure(v.definition, "name").SetText(v.name)
	if given := v.task.capacity; given != nil {
		if *given <= 0 {
			return errors.New("capacity must be more than 0")
		}
		setCapacity(v.definition, uint64(*given))
	}
	if element := v.definition.SelectElement("capacity"); element != nil {
		if element.SelectAttrValue("unit", "") == "" && module.IsBareSize(element.Text()) {
			return fmt.Errorf("<capacity> is %s, which without a unit means bytes; give one, as in unit='GiB'", strings.TrimSpace(element.Text()))
		}
		var ok bool
		if v.capacity, ok = xmldef.Bytes(element.Text(), element.SelectAttrValue("unit", "")); !ok {
			return fmt.Errorf("%s is not a size; give a whole number and a unit such as MiB or GiB", strings.Join(strings.Fields(xmldef.Format(element)), " "))
		}
	}
	v.format = cmp.Or(v.task.format, storage.Attr(v.definition, "target/format", "type"))
	if v.backingVolume != "" {
		v.format = cmp.Or(v.format, "qcow2")
	}
	if v.format != "" {
		setFormat(v.definition, "target", v.format)
	}
	if v.name == v.cloneSource || v.name == v.backingVolume {
		return errors.New("it cannot be made from itself; give it another name")
	}
	return nil
}

func setCapacity(definition *etree.Element, size uint64) {
	element := xmldef.Ensure(definition, "capacity")
	element.CreateAttr("unit", "bytes")
	element.SetText(strconv.FormatUint(size, 10))
}

func setFormat(definition *etree.Element, parent, format string) {
	xmldef.Ensure(definition, parent, "format").CreateAttr("type", format)
	// libvirt 9 defaults to the old version of qcow2, which cannot grow once it has a snapshot.
	if parent == "target" && format == "qcow2" && definition.FindElement("target/compat") == nil {
		xmldef.Ensure(definition, "target", "compat").SetText("1.1")
	}
}
