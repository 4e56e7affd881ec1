package xmldef

import (
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
)

// Number spells a decimal integer without sign or leading zeros.
func Number(text string) string {
	if number, err := strconv.ParseUint(strings.TrimPrefix(strings.TrimSpace(text), "+"), 10, 64); err == nil {
		return strconv.FormatUint(number, 10)
	}
	return text
}

// CNumber spells in decimal an integer that libvirt reads as C does: 0x1f is hexadecimal, 017 octal.
func CNumber(text string) string {
	if number, err := strconv.ParseUint(strings.TrimSpace(text), 0, 64); err == nil {
		return strconv.FormatUint(number, 10)
	}
	return text
}

// UUID spells a UUID in lower case, with dashes.
func UUID(text string) string {
	digits := strings.ToLower(strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == '-' || r <= ' ' }), ""))
	if len(digits) != 32 {
		return text
	}
	return strings.Join([]string{digits[:8], digits[8:12], digits[12:16], digits[16:20], digits[20:]}, "-")
}

// MAC spells a MAC address in lower case, with two digits for each byte.
func MAC(text string) string {
	// libvirt overlooks spaces at the end.
	parts := strings.Split(strings.TrimRight(text, space), ":")
	if len(parts) != 6 {
		return text
	}
	for i, part := range parts {
		octet, err := strconv.ParseUint(part, 16, 8)
		if err != nil {
			return text
		}
		parts[i] = fmt.Sprintf("%02x", octet)
	}
	return strings.Join(parts, ":")
}

// ParseMAC reads a MAC address as people type it. It refuses the number that YAML makes of some.
func ParseMAC(text string) (string, error) {
	mac, err := net.ParseMAC(MAC(strings.TrimSpace(text)))
	if err != nil || len(mac) != 6 || !strings.ContainsAny(text, ":-.") {
		return "", fmt.Errorf("%q is not a MAC address; write it in quotes, as in '52:54:00:12:34:56'", text)
	}
	return mac.String(), nil
}

// IP spells an address in its shortest form. Like libvirt, it reads IPv4 as inet_aton does:
// 010 is 8, and 10.1 is 10.0.0.1.
func IP(text string) string {
	if address, err := netip.ParseAddr(text); err == nil {
		return address.String()
	}
	parts := strings.Split(text, ".")
	if len(parts) > 4 {
		return text
	}
	var sum uint64
	for i, part := range parts {
		bits, shift := 8, 24-8*i
		if i == len(parts)-1 {
			bits, shift = 32-8*i, 0
		}
		number, err := strconv.ParseUint(part, 0, bits)
		if err != nil {
			return text
		}
		sum |= number << shift
	}
	return netip.AddrFrom4([4]byte{byte(sum >> 24), byte(sum >> 16), byte(sum >> 8), byte(sum)}).String()
}
