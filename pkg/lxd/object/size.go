package object

import (
	"fmt"

	"github.com/canonical/lxd/shared/units"
)

// SameSize tells whether two spellings, such as 1GiB and 1024MiB, are one size.
func SameSize(a, b string) bool {
	first, firstErr := units.ParseByteSizeString(a)
	second, secondErr := units.ParseByteSizeString(b)
	return firstErr == nil && secondErr == nil && first == second
}

// NewSize gives the bytes that a write asks for, if it changes the size.
func (p Part) NewSize() (bytes int64, changes bool) {
	bytes, err := units.ParseByteSizeString(p.After["size"])
	return bytes, err == nil && p.Built && p.After["size"] != p.Before["size"]
}

// CutsShort returns the error for a new size that is below the measured one. The configured size may differ from both.
func CutsShort(what string, measured int64, wanted string) error {
	return fmt.Errorf("%s has %s (%d bytes), and shrinking it to %s could lose data; give at least the present size",
		what, units.GetByteSizeStringIEC(measured, 2), measured, wanted)
}

// OnlyGrows refuses a smaller size. An empty size is no limit.
func OnlyGrows(before, after string) error {
	want, err := units.ParseByteSizeString(after)
	if err != nil {
		return fmt.Errorf("size %q is not valid; write a whole number and a unit, as in 512MiB or 10GB", after)
	}
	if have, err := units.ParseByteSizeString(before); err == nil && want != 0 && want < have {
		return fmt.Errorf("its size is %s, and shrinking it to %s could lose data; give at least the present size", before, after)
	}
	return nil
}
