package property

import (
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// Drive is the format of disks and CD drives.
func Drive() Format {
	return Format{bare: "file", defaults: "media=disk,backup=1,replicate=1,discard=ignore,efitype=2m,version=v1.2," +
		"mbps=0,mbps_rd=0,mbps_wr=0,mbps_max=0,mbps_rd_max=0,mbps_wr_max=0,iops=0,iops_rd=0,iops_wr=0,iops_max=0,iops_rd_max=0,iops_wr_max=0"}
}

// NIC is the format of network devices.
func NIC() Format { return Format{bare: "model", defaults: "rate=0,queues=0"} }

// Family is a key without its slot number: scsi for scsi3. Other keys have none.
func Family(key string) string {
	family := strings.TrimRight(key, "0123456789")
	index, err := strconv.Atoi(key[len(family):])
	if err != nil || index >= Slots(family) || family+strconv.Itoa(index) != key {
		return ""
	}
	return family
}

// Slots is how many devices of a family a VM can have.
func Slots(family string) int {
	return map[string]int{
		"audio": 1, "efidisk": 1, "hostpci": 16, "ide": 4, "ipconfig": 32, "net": 32, "numa": 8, "parallel": 3, "rng": 1, "sata": 6,
		"scsi": 31, "serial": 4, "tpmstate": 1, "unused": 256, "usb": 14, "virtio": 16, "virtiofs": 10,
	}[family]
}

// IsDrive tells whether a key attaches a volume to a VM.
func IsDrive(key string) bool { return among(Family(key), "ide sata scsi virtio efidisk tpmstate") }

// FormatOf gives the format of a key whose value is a property string.
func FormatOf(key string) (Format, bool) {
	switch family := Family(key); {
	case IsDrive(key), family == "unused":
		return Drive(), true
	case family == "net":
		return NIC(), true
	case family != "":
		key = family + "N"
	}
	format, ok := map[string]Format{
		"agent":              {"enabled", "type=virtio,freeze-fs=1,freeze-fs-on-backup=1"},
		"audioN":             {"", "driver=spice"},
		"boot":               {"legacy", ""},
		"cicustom":           {},
		"cpu":                {"cputype", ""},
		"hostpciN":           {"host", "rombar=1"},
		"ipconfigN":          {},
		"machine":            {"type", "type=pc"},
		"memory":             {"current", "current=512"},
		"numaN":              {},
		"rngN":               {"source", "max_bytes=1024,period=1000"},
		"smbios1":            {},
		"spice_enhancements": {"", "videostreaming=off"},
		"startup":            {"order", ""},
		"usbN":               {"host", ""},
		"vga":                {"type", ""},
		"virtiofsN":          {"dirid", "cache=auto"},
		"watchdog":           {"model", ""},
	}[key]
	return format, ok
}

// Same tells whether two values of a key mean the same. An empty value is an unset key.
func Same(key, a, b string) bool {
	if format, ok := FormatOf(key); ok {
		first, errFirst := format.Parse(a)
		second, errSecond := format.Parse(b)
		if errFirst == nil && errSecond == nil {
			return format.Same(first, second)
		}
	}
	return meaning(key, a) == meaning(key, b)
}

func meaning(key, value string) string {
	if value = strings.TrimSpace(value); value == "" {
		value = serverDefault(key)
	}
	switch key {
	case "tags":
		return set(strings.ToLower(value))
	case "hotplug":
		if value == "1" {
			value = serverDefault(key)
		}
		return set(value)
	case "nameserver", "searchdomain":
		return strings.Join(List(value), " ")
	case "sshkeys":
		return Lines(Unescape(value))
	case "description":
		return strings.ReplaceAll(value, "\r\n", "\n")
	case "cpulimit", "migrate_downtime":
		return number(value)
	}
	return value
}

// serverDefault leaves out defaults that depend on the version, the guest or the datacenter.
func serverDefault(key string) string {
	switch {
	case among(key, "acpi allow-ksm ciupgrade cores kvm reboot sockets"):
		return "1"
	case among(key, "autostart cpulimit freeze migrate_speed numa onboot protection tdf template"):
		return "0"
	}
	return map[string]string{"bios": "seabios", "hotplug": "network,disk,usb", "scsihw": "lsi", "shares": "1000", "startdate": "now"}[key]
}

func set(text string) string {
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(List(text)))), ";")
}

// Lines drops blank lines and the spaces around each line.
func Lines(text string) string {
	var lines []string
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line != "" {
			lines = append(lines, line)
		}
	}
	return strings.Join(lines, "\n")
}

// Unescape undoes the percent-encoding in which the server keeps some texts, such as sshkeys.
func Unescape(value string) string {
	if plain, err := url.PathUnescape(value); err == nil {
		return plain
	}
	return value
}
