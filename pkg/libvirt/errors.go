package libvirt

import (
	"errors"
	"slices"
	"strings"

	golibvirt "github.com/digitalocean/go-libvirt"
)

// daemonError puts the daemon's message, which may quote XML or QEMU's log, on one line.
type daemonError struct{ error }

// Error drops the prefix that the daemon puts on many ordinary refusals, and that reads like a bug.
func (e daemonError) Error() string {
	text := e.error.Error()
	if HasCode(e.error, golibvirt.ErrXMLDetail) && strings.HasSuffix(strings.TrimSpace(text), "^") {
		// The parser quotes the XML around the fault, which may hold a piece of a secret.
		text, _, _ = strings.Cut(text, "\n")
	}
	return strings.ReplaceAll(oneLine(text), "internal error: ", "")
}

func (e daemonError) Unwrap() error { return e.error }

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// answered tells whether err is the daemon's own answer.
func answered(err error) bool {
	return errors.As(err, new(golibvirt.Error)) || errors.Is(err, golibvirt.ErrUnsupported)
}

// HasCode tells whether the daemon answered with one of the codes.
func HasCode(err error, codes ...golibvirt.ErrorNumber) bool {
	var answer golibvirt.Error
	return errors.As(err, &answer) && slices.Contains(codes, golibvirt.ErrorNumber(answer.Code)) //nolint:gosec // codes are small
}

// IsNotFound tells whether the daemon has no such network, guest, pool or volume.
func IsNotFound(err error) bool {
	return HasCode(err, golibvirt.ErrNoNetwork, golibvirt.ErrNoDomain, golibvirt.ErrNoStoragePool, golibvirt.ErrNoStorageVol)
}

// IsUnsupported tells whether the daemon or its driver lacks the procedure.
func IsUnsupported(err error) bool {
	return errors.Is(err, golibvirt.ErrUnsupported) || HasCode(err, golibvirt.ErrNoSupport)
}
