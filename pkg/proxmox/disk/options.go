package disk

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/proxmox/property"
	"github.com/brisk-virt/brisk.virt/pkg/pyvalue"
)

// driveOption is an option that is an item of the same name in the drive's property string.
type driveOption struct {
	name    string
	kind    argspec.Type
	choices []any
	// needs is the option without which this one means nothing.
	needs string
	// obsolete marks an option that the server drops, so that setting it would be a change on every run.
	obsolete bool
	doc      string

	value any
}

// driveOptions starts with media.
func driveOptions() []driveOption {
	const text, number, flag = argspec.Str, argspec.Int, argspec.Bool
	const ignored = "Ignored with a warning, since the server no longer keeps a disk's geometry."
	return append([]driveOption{
		{name: "media", kind: text, choices: []any{"cdrom", "disk"}, doc: "Whether this is a CD drive or a disk."},
		{name: "aio", kind: text, choices: []any{"native", "threads", "io_uring"}, doc: "How QEMU does asynchronous I/O."},
		{name: "backup", kind: flag, doc: "Whether backups include the disk."},
		{name: "cache", kind: text, choices: []any{"none", "writethrough", "writeback", "unsafe", "directsync"}, doc: "How the node caches the disk."},
		{name: "detect_zeroes", kind: flag, doc: "Turns writes of zeroes into cheaper operations."},
		{name: "discard", kind: text, choices: []any{"ignore", "on"}, doc: "Whether space that the guest trims goes back to the storage."},
		{name: "iothread", kind: flag, doc: "Gives a SCSI or VirtIO disk a thread of its own."},
		{name: "queues", kind: number, doc: "The number of queues of a SCSI disk."},
		{name: "replicate", kind: flag, doc: "Whether replication jobs include the disk."},
		{name: "rerror", kind: text, choices: []any{"ignore", "report", "stop"}, doc: "What a failed read does."},
		{name: "werror", kind: text, choices: []any{"enospc", "ignore", "report", "stop"}, doc: "What a failed write does."},
		{name: "ro", kind: flag, doc: "Keeps the guest from writing."},
		{name: "scsiblock", kind: flag, doc: "Passes SCSI commands straight to a block device of the node."},
		{name: "serial", kind: text, doc: "The serial number that the guest sees, up to 20 bytes. It is percent-encoded unless it is already."},
		{name: "shared", kind: flag, doc: "Tells the server that every node can reach this volume, although its storage is local."},
		{name: "snapshot", kind: flag, doc: "Throws the guest's writes away when the VM stops."},
		{name: "ssd", kind: flag, doc: "Tells the guest that the disk does not rotate."},
		{name: "wwn", kind: text, doc: "The World Wide Name: C(0x) and 16 hexadecimal digits."},
		{name: "cyls", kind: number, obsolete: true, doc: ignored},
		{name: "heads", kind: number, obsolete: true, doc: ignored},
		{name: "secs", kind: number, obsolete: true, doc: ignored},
		{name: "trans", kind: text, choices: []any{"auto", "lba", "none"}, obsolete: true, doc: ignored},
	}, slices.Concat(throttles("", "reads and writes together"), throttles("_rd", "reads"), throttles("_wr", "writes"))...)
}

func throttles(suffix, what string) []driveOption {
	mbps, iops := "mbps"+suffix, "iops"+suffix
	return []driveOption{
		{name: mbps, kind: argspec.Float, doc: "The most MB/s for " + what + ". V(0) is no limit."},
		{name: mbps + "_max", kind: argspec.Float, needs: mbps, doc: "The most MB/s for " + what + " in a burst."},
		{name: "bps" + suffix + "_max_length", kind: argspec.Int, needs: mbps + "_max", doc: "Seconds that a burst at O(" + mbps + "_max) may last."},
		{name: iops, kind: argspec.Int, doc: "The most operations a second for " + what + ". V(0) is no limit."},
		{name: iops + "_max", kind: argspec.Int, needs: iops, doc: "The most operations a second for " + what + " in a burst."},
		{name: iops + "_max_length", kind: argspec.Int, needs: iops + "_max", doc: "Seconds that a burst at O(" + iops + "_max) may last."},
	}
}

func (d *Wish) driveItems() (property.Items, error) {
	items := property.Items{}
	for _, option := range d.options {
		value := strings.TrimSpace(pyvalue.Str(option.value))
		switch {
		case option.value == nil:
			continue
		case option.obsolete:
			d.run.Warn(fmt.Sprintf("%s: %s is ignored, since the server no longer keeps a disk's geometry", d, option.name))
			continue
		case option.kind == argspec.Bool:
			value = property.Switch(value)
		case option.kind == argspec.Float:
			value = strings.TrimSuffix(value, ".0")
		case option.name == "serial":
			value = strings.ReplaceAll(url.QueryEscape(property.Unescape(value)), "+", "%20")
		}
		if option.name == "wwn" && value != "" && strings.Trim(value, "0123456789") == "" {
			return nil, fmt.Errorf("wwn takes 0x and 16 hexadecimal digits, but YAML read it as the number %s; quote it", value)
		}
		if err := property.CheckItem(value); err != nil {
			return nil, fmt.Errorf("%s: %w", option.name, err)
		}
		items[option.name] = value
	}
	if d.state != "present" {
		return items, nil
	}
	return items, cmp.Or(property.FitDrive(d.key, items), property.CheckBursts(items))
}
