package xmldef

import (
	"math/bits"
	"strconv"
	"strings"
)

// Bytes reads a whole number and its unit as libvirt does: K and KiB are 1024 bytes, KB is 1000, and no unit is bytes.
func Bytes(number, unit string) (size uint64, ok bool) {
	size, err := strconv.ParseUint(Number(number), 10, 64)
	if err != nil {
		return 0, false
	}
	unit = strings.ToLower(unit)
	if unit == "" || unit == "b" || unit == "byte" || unit == "bytes" {
		return size, true
	}
	power := strings.IndexByte("kmgtpe", unit[0]) + 1
	base := map[string]uint64{"": 1024, "ib": 1024, "b": 1000}[unit[1:]]
	if power == 0 || base == 0 {
		return 0, false
	}
	for range power {
		var overflow uint64
		if overflow, size = bits.Mul64(size, base); overflow != 0 {
			return 0, false
		}
	}
	return size, true
}

// RoundSize spells a size in the largest unit that keeps it whole.
func RoundSize(bytes uint64) (number, unit string) {
	unit = "B"
	for _, larger := range []string{"KiB", "MiB", "GiB", "TiB"} {
		if bytes == 0 || bytes%1024 != 0 {
			break
		}
		bytes, unit = bytes/1024, larger
	}
	return strconv.FormatUint(bytes, 10), unit
}
