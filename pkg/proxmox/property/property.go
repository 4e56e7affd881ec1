// Package property reads, compares and writes the values of a Proxmox guest's
// configuration, most of which are property strings: "virtio,bridge=vmbr0,tag=5".
package property

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// Format is the grammar of one kind of property string.
type Format struct {
	// bare is the key of the one item that may be written without its key.
	bare string
	// defaults lists the items that mean the same as being absent. Switches that are off need not be listed.
	defaults string
}

// Fleecing is the format of a backup's option of that name.
func Fleecing() Format { return Format{bare: "enabled"} }

// Items are a property string's values by key.
type Items map[string]string

// Parse reads a property string. It folds other spellings of a key, but leaves values as typed.
func (f Format) Parse(text string) (Items, error) {
	items := Items{}
	for _, item := range split(text) {
		key, value, keyed := strings.Cut(item, "=")
		if !keyed {
			key, value = f.bare, item
		}
		key, value = strings.TrimSpace(key), strings.TrimSpace(value)
		switch {
		case strings.ContainsFunc(item, unicode.IsControl):
			return nil, fmt.Errorf("%q holds a line break or another control character; separate the items with commas", item)
		case key == "" || value == "":
			return nil, fmt.Errorf("%q is not of the form key=value", item)
		}
		for name, part := range f.fold(key, value) {
			if _, twice := items[name]; twice {
				return nil, fmt.Errorf("%s is given twice; separate the items with commas and give each one a key", name)
			}
			items[name] = part
		}
	}
	return items, nil
}

func split(text string) (items []string) {
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// Tidy drops empty items and the spaces around items, and keeps their order.
func Tidy(text string) string {
	items := split(text)
	for i, item := range items {
		if key, value, keyed := strings.Cut(item, "="); keyed {
			items[i] = strings.TrimSpace(key) + "=" + strings.TrimSpace(value)
		}
	}
	return strings.Join(items, ",")
}

func (f Format) fold(key, value string) Items {
	switch {
	case f == NIC() && isModel(key):
		return Items{"model": key, "macaddr": value}
	case f.bare == "file" && key == "volume":
		key = "file"
	case f.bare == "file" && (strings.HasSuffix(key, "_rd_length") || strings.HasSuffix(key, "_wr_length")):
		key = strings.TrimSuffix(key, "length") + "max_length"
	case f.bare == "file":
		return inMegabytes(key, value)
	}
	return Items{key: value}
}

func isModel(word string) bool {
	return among(word, "e1000 e1000-82540em e1000-82544gc e1000-82545em e1000e i82551 i82557b i82559er ne2k_isa ne2k_pci pcnet rtl8139 virtio vmxnet3")
}

func among(word, words string) bool {
	for candidate := range strings.FieldsSeq(words) {
		if candidate == word {
			return true
		}
	}
	return false
}

// Print writes items as the server does: the bare one first, the others in order of their keys.
func (f Format) Print(items Items) string {
	var parts []string
	rest := maps.Clone(items)
	if first := items[f.bare]; f == NIC() && isModel(first) && items["macaddr"] != "" {
		parts = append(parts, first+"="+items["macaddr"])
		delete(rest, "macaddr")
	} else if strings.Contains(first, "=") {
		parts = append(parts, f.bare+"="+first)
	} else if first != "" {
		parts = append(parts, first)
	}
	delete(rest, f.bare)
	for _, key := range slices.Sorted(maps.Keys(rest)) {
		parts = append(parts, key+"="+rest[key])
	}
	return strings.Join(parts, ",")
}

// Same tells whether two sets of items mean the same.
func (f Format) Same(a, b Items) bool {
	return maps.Equal(f.meaning(a), f.meaning(b))
}

func (f Format) meaning(items Items) Items {
	defaults, _ := f.Parse(f.defaults)
	meant := Items{}
	for key, value := range items {
		fallback := defaults[key]
		if fallback == "" && isSwitch(key) && key != "detect_zeroes" && key != "acl" {
			fallback = "0"
		}
		if value = canonical(key, value); value != fallback {
			meant[key] = value
		}
	}
	return meant
}

func isSwitch(key string) bool {
	return among(key, "backup base64 detect_zeroes direct-io enabled expose-acl expose-xattr firewall foldersharing freeze-fs freeze-fs-on-backup "+
		"fstrim_cloned_disks hidden iothread legacy-igd link_down pcie pre-enrolled-keys replicate ro rombar scsiblock shared snapshot ssd usb3 x-vga "+
		"acl deny-write force_rw_sys fuse host-managed keepattrs keyctl mknod nesting quota")
}

func canonical(key, value string) string {
	switch {
	case isSwitch(key):
		return Switch(value)
	case key == "macaddr", key == "hwaddr", key == "wwn", key == "uuid":
		return strings.ToLower(value)
	case key == "order":
		return strings.Join(List(value), ";")
	case among(key, "flags mount mountoptions trunks"):
		return strings.Join(slices.Sorted(slices.Values(List(value))), ";")
	case among(key, "current down max_bytes memory mtu period queues rate tag up"),
		strings.HasPrefix(key, "mbps"), strings.HasPrefix(key, "iops"), strings.HasPrefix(key, "bps"):
		return number(value)
	}
	return value
}

// Switch turns the words for true and false into 1 and 0, and leaves other text alone.
func Switch(value string) string {
	switch strings.ToLower(value) {
	case "on", "yes", "true":
		return "1"
	case "off", "no", "false":
		return "0"
	}
	return value
}

func number(value string) string {
	if parsed, err := strconv.ParseFloat(value, 64); err == nil {
		return strconv.FormatFloat(parsed, 'f', -1, 64)
	}
	return value
}

// List splits text as the server splits its lists.
func List(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ';' || unicode.IsSpace(r) })
}

// CheckItem refuses text that would not stay one item's value. Property strings have no quoting.
func CheckItem(value string) error {
	if strings.ContainsRune(value, ',') || strings.ContainsFunc(value, unicode.IsControl) {
		return errors.New("a comma or a line break cannot be stored in this setting; leave it out")
	}
	return nil
}
