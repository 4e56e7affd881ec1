package property

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// inMegabytes converts bps, bps_rd and bps_wr to the mbps limits that the server stores. The server's own conversion loses
// their values.
func inMegabytes(key, value string) Items {
	bytes, err := strconv.ParseFloat(value, 64)
	if err != nil || !among(key, "bps bps_rd bps_wr") {
		return Items{key: value}
	}
	return Items{"m" + key: strconv.FormatFloat(bytes/float64(MiB), 'f', -1, 64)}
}

// busesWith lists the buses that support a drive option, or returns "" if all do.
func busesWith(option string) string {
	switch option {
	case "ssd", "wwn":
		return "ide sata scsi"
	case "iothread", "ro":
		return "scsi virtio"
	case "queues", "scsiblock", "product", "vendor":
		return "scsi"
	case "model":
		return "ide"
	}
	return ""
}

// FitDrive drops switched-off options that the slot's bus does not support, and refuses anything else that the server would.
func FitDrive(key string, drive Items) error {
	bus := Family(key)
	for _, option := range slices.Sorted(maps.Keys(drive)) {
		off := drive[option] == "" || canonical(option, drive[option]) == "0"
		buses := busesWith(option)
		switch lacks := buses != "" && !among(bus, buses); {
		case off && lacks:
			delete(drive, option)
		case lacks:
			return fmt.Errorf("%s is only for disks on %s; leave it out, or choose such a slot", option, strings.ReplaceAll(buses, " ", ", "))
		case !off && drive["media"] == "cdrom" && (option == "format" || option == "snapshot"):
			return fmt.Errorf("a CD drive takes no %s; leave it out", option)
		}
	}
	for _, unit := range []string{"mbps", "iops"} {
		if drive.limits(unit) && (drive.limits(unit+"_rd") || drive.limits(unit+"_wr")) {
			return fmt.Errorf("%[1]s limits reads and writes together, and cannot stand beside %[1]s_rd or %[1]s_wr; give one kind", unit)
		}
	}
	if bus == "virtio" && (drive.IsCD() || drive.IsCloudInit()) {
		return fmt.Errorf("a CD drive cannot be on %s; choose a slot on ide, sata or scsi", bus)
	}
	return nil
}

// CheckBursts refuses a whole drive that has a burst option without its limit. The server does not check that for iops_max,
// iops_rd_max and iops_wr_max.
func CheckBursts(drive Items) error {
	for _, option := range slices.Sorted(maps.Keys(drive)) {
		limit := restsOn(option)
		if drive.limits(option) && limit != "" && !drive.limits(limit) && (drive[limit] != "" || !among(limit, "iops iops_rd iops_wr")) {
			return fmt.Errorf("%s needs a limit in %s; set both, or leave %[1]s out", option, limit)
		}
	}
	return nil
}

// restsOn names the limit without which a burst option means nothing.
func restsOn(option string) string {
	if burst, found := strings.CutSuffix(option, "_max_length"); found {
		return strings.Replace(burst, "bps", "mbps", 1) + "_max"
	} else if limit, found := strings.CutSuffix(option, "_max"); found {
		return limit
	}
	return ""
}

func (i Items) limits(option string) bool { return i[option] != "" && number(i[option]) != "0" }

// MergeDrive returns a drive's options with the wanted ones applied, in a new map. An empty value removes its option, as
// does 0 for queues. A total limit replaces those for reads and writes and the other way round, since QEMU takes only one
// kind. Removing a limit removes its burst too.
func MergeDrive(have, want Items) Items {
	merged := maps.Clone(have)
	maps.Copy(merged, want)
	var lifted []string
	for _, unit := range []string{"mbps", "iops"} {
		if want.limits(unit) {
			lifted = append(lifted, unit+"_rd", unit+"_wr")
		} else if want.limits(unit+"_rd") || want.limits(unit+"_wr") {
			lifted = append(lifted, unit)
		}
	}
	// Sorting by the length of the name handles each burst option before its _length option.
	for _, option := range slices.SortedFunc(maps.Keys(merged), func(a, b string) int { return len(a) - len(b) }) {
		_, given := want[option]
		orphaned := have.limits(restsOn(option)) && !merged.limits(restsOn(option))
		if merged[option] == "" || option == "queues" && !merged.limits(option) || !given && (orphaned || slices.Contains(lifted, option)) {
			delete(merged, option)
		}
	}
	return merged
}
