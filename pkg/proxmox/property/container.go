package property

import (
	"cmp"
	"strconv"
	"strings"
)

// Mount is the format of a container's root disk and mount points.
func Mount() Format { return Format{bare: "file", defaults: "replicate=1"} }

// Veth is the format of a container's network devices.
func Veth() Format { return Format{defaults: "type=veth,rate=0"} }

// Features is the format of what a container is allowed to do.
func Features() Format { return Format{} }

// ContainerFamily is Family for the keys of a container.
func ContainerFamily(key string) string {
	family := strings.TrimRight(key, "0123456789")
	slots := map[string]int{"dev": 256, "mp": 256, "net": 32, "unused": 256}[family]
	if index, err := strconv.Atoi(key[len(family):]); err != nil || index >= slots || family+strconv.Itoa(index) != key {
		return ""
	}
	return family
}

// IsMount tells whether a key attaches a volume, or a path of the node, to a container.
func IsMount(key string) bool { return key == "rootfs" || ContainerFamily(key) == "mp" }

// ContainerFormatOf is FormatOf for the keys of a container.
func ContainerFormatOf(key string) (Format, bool) {
	switch family := ContainerFamily(key); {
	case IsMount(key):
		return Mount(), true
	case family == "net":
		return Veth(), true
	case family == "dev":
		return Format{bare: "path"}, true
	case key == "features":
		return Features(), true
	case key == "startup":
		return FormatOf(key)
	}
	return Format{}, false
}

// SameForContainer is Same for the keys of a container. An unset cores means all of the node's, so it has no default.
func SameForContainer(key, a, b string) bool {
	if format, ok := ContainerFormatOf(key); ok {
		first, errFirst := format.Parse(a)
		second, errSecond := format.Parse(b)
		return a == b || errFirst == nil && errSecond == nil && format.Same(first, second)
	}
	if unset, differs := map[string]string{"cores": "", "cmode": "tty", "console": "1", "swap": "512", "tty": "2"}[key]; differs {
		return cmp.Or(a, unset) == cmp.Or(b, unset)
	}
	return Same(key, a, b)
}
