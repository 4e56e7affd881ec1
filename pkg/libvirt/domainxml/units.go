package domainxml

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/beevik/etree"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
)

// mostBareSlip is the largest memory without a unit that is taken for a slip. Other tools write 64 MiB as a bare 65536.
const mostBareSlip = 32 << 20

// CheckUnits refuses a memory size that libvirt would read as KiB although another unit seems to be meant. A size that the
// stored definition, which may be nil, has already is accepted.
func CheckUnits(wish, stored *etree.Element) error {
	const cells = "cpu/numa/cell"
	for _, path := range []string{"memory", "currentMemory", "maxMemory", cells} {
		if path == "memory" && wish.FindElement(cells) != nil {
			continue // libvirt adds up the cells
		}
		for _, element := range wish.FindElements(path) {
			size := memoryOf(element)
			same := func(old *etree.Element) bool { return wholeMiB(memoryOf(old)) == wholeMiB(size) }
			if size == 0 || element.SelectAttrValue("unit", "") != "" || stored != nil && slices.ContainsFunc(stored.FindElements(path), same) {
				continue
			}
			for _, attr := range element.Attr {
				if attr.Key != "unit" && strings.HasPrefix(strings.ToLower(attr.Key), "unit") {
					return fmt.Errorf("<%s> has the attribute %s, which libvirt ignores, so %d means KiB; write unit='%s'", path, attr.Key, size>>10, attr.Value)
				}
			}
			if size < mostBareSlip || size == mostBareSlip && path != cells { // two such cells make 64 MiB
				return fmt.Errorf("<%s> is %d, which without a unit means KiB; give one, as in unit='MiB'", path, size>>10)
			}
		}
	}
	return nil
}

// memoryOf gives the bytes of a memory element or a NUMA cell, or 0.
func memoryOf(element *etree.Element) uint64 {
	size, _ := xmldef.Bytes(element.SelectAttrValue("memory", element.Text()), cmp.Or(element.SelectAttrValue("unit", ""), "KiB"))
	return size
}

// wholeMiB rounds up, as libvirt does for QEMU.
func wholeMiB(size uint64) uint64 { return size>>20 + min(size%(1<<20), 1) }
