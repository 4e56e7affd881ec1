package argspec

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/brisk-virt/brisk.virt/pkg/pyvalue"
)

// toSize reads a size such as 512, 1.5G or 10 MB, in which each unit is 1024 of the last. Unlike Ansible, it also takes 1GiB and 1Gi, in any case.
func toSize(value any, wanted Type) (int64, error) {
	symbol, noun, title := "B", "byte", "Byte"
	if wanted == Bits {
		symbol, noun, title = "b", "bit", "Bit"
	}
	text := pyvalue.Str(value)
	unit := strings.TrimLeft(text, "0123456789.")
	digits := text[:len(text)-len(unit)]
	power, known := unitPower(strings.TrimSpace(unit), symbol, noun)
	number, err := strconv.ParseFloat(digits, 64)
	if err != nil || !known || strings.HasSuffix(digits, ".") {
		return 0, fmt.Errorf("%w: write it like 512, 10K or 1.5G%s", wrongType(value, "a "+title+" value"), symbol)
	}
	size := math.RoundToEven(math.Ldexp(number, 10*power))
	if size >= math.MaxInt64 {
		return 0, fmt.Errorf("%w: it must be less than 8E", wrongType(value, "a "+title+" value"))
	}
	return int64(size), nil
}

func unitPower(unit, symbol, noun string) (power int, known bool) {
	if unit == "" || strings.EqualFold(unit, "b") || strings.EqualFold(unit, noun) {
		return 0, true
	}
	// Ansible spells zetta with one t.
	for i, prefix := range []string{"Kilo", "Mega", "Giga", "Tera", "Peta", "Exa", "Zeta", "Yotta"} {
		if strings.EqualFold(unit, prefix[:1]) || unit == prefix[:1]+symbol || strings.EqualFold(unit, prefix+noun) ||
			strings.EqualFold(unit, prefix[:1]+"i") || strings.EqualFold(unit, prefix[:1]+"i"+symbol) {
			return i + 1, true
		}
	}
	return 0, false
}
