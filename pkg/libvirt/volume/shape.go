package volume

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/beevik/etree"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt/seed"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

func (v *Wish) Check(run *module.Run) (err error) {
	v.Operation = cmp.Or(v.Operation, map[string]Operation{"absent": Delete}[v.state], Create)
	v.run, v.definition = run, etree.NewElement("volume")
	v.isSeed = v.Operation == WriteSeed || v.Operation == Create && v.cloudInit != nil && v.xml == nil && v.cloneSource == ""
	if v.Operation == LookAtPool {
		return nil
	}
	if v.xml != nil && (v.Operation == Create || v.removes() || v.Name == "") {
		if v.definition, err = xmldef.Parse(*v.xml, "volume"); err != nil && v.Name != "" {
			return fmt.Errorf("%s: %w", v, err)
		} else if err != nil {
			return err
		}
		inXML := xmldef.Text(v.definition, "name")
		v.naming = xmldef.Naming{Padded: xmldef.Padded(*v.xml, "name"), ByOption: v.Name != "" && v.removes(), Destroys: v.removes()}
		if v.Name != "" && v.Name == v.naming.Padded {
			inXML = v.Name
		}
		if inXML != "" && v.Name != "" && inXML != v.Name {
			if v.removes() {
				return fmt.Errorf("name is %q, but the XML's name is %q, so it is unclear which is meant; give only one", v.Name, inXML)
			}
			run.Warn(fmt.Sprintf("name is %q, but the XML's name %q is used", v.Name, inXML))
		}
		v.Name = cmp.Or(inXML, v.Name)
	}
	switch {
	case v.Name == "":
		return errors.New("the volume has no name; give name, or xml with a <name>")
	case v.isSeed:
		return v.readSeed(run)
	case v.Operation == Create:
		if v.cloudInit != nil {
			run.Warn("cloudinit_config is ignored beside xml or clone_source")
		}
		if v.xml != nil {
			v.paddedBacking = xmldef.Padded(*v.xml, "backingStore/path")
			_, dropped := rules().ReadWish(v.definition, math.MaxUint64)
			for _, warning := range dropped {
				run.Warn(fmt.Sprintf("%s: %s", v, warning))
			}
		}
		if err := v.readShape(); err != nil {
			return fmt.Errorf("%s: %w", v, err)
		}
	}
	return nil
}

func (v *Wish) readSeed(run *module.Run) (err error) {
	if v.cloudInit == nil {
		return fmt.Errorf("%s: create_cidata_cdrom needs cloudinit_config", v)
	}
	var unknown []string
	if v.givenSeed, unknown, err = seed.FromConfig(v.cloudInit); err != nil {
		return fmt.Errorf("%s: cloudinit_config: %w", v, err)
	}
	if len(unknown) > 0 {
		run.Warn(fmt.Sprintf("%s: cloudinit_config takes USERDATA, METADATA and NETWORK_CONFIG, and ignores %s", v, strings.Join(unknown, ", ")))
	}
	v.seed, v.cloneSource, v.definition = v.givenSeed, "", etree.NewElement("volume")
	xmldef.Ensure(v.definition, "name").SetText(v.Name)
	return nil
}

// readShape merges the options into the definition.
func (v *Wish) readShape() (err error) {
	xmldef.Ensure(v.definition, "name").SetText(v.Name)
	if given := v.givenCapacity; given != nil {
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
	v.format = cmp.Or(v.givenFormat, xmldef.Attr(v.definition, "target/format", "type"))
	if v.backingVolume != "" {
		v.format = cmp.Or(v.format, "qcow2")
	}
	if v.format != "" {
		setFormat(v.definition, "target", v.format)
	}
	switch source := v.source(); {
	case source.Name == v.Name && source.Scope == v.pool:
		return errors.New("it cannot be made from itself; give it another name")
	case source.Name == "" && v.sourcePool != "":
		return errors.New("source_pool needs clone_source or backing_volume")
	case v.url != "" || v.checksum != "":
		v.download, err = parseDownload(v.url, v.checksum)
	}
	return err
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
