package proxmox

import (
	"cmp"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	pve "github.com/luthermonson/go-proxmox"

	"github.com/brisk-virt/brisk.virt/pkg/httpguard"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

var errNotTheAPI = errors.New("the reply is not what the Proxmox VE API sends; check api_host and api_port, and any proxy in between")

// ErrInDoubt marks a write that got no answer. It may have taken effect, or may yet.
var ErrInDoubt = errors.New("the server may have carried it out; running the task again will tell")

// serverError is the server's own error for a request or a task.
type serverError struct {
	// status is the HTTP status, or 0 for a task that failed.
	status int
	// cause is the server's text, and detail what is added for the user.
	cause, detail string
}

func (e *serverError) Error() string { return e.cause + e.detail }

// Vanished implements module.Vanisher.
func (e *serverError) Vanished() bool { return IsGone(e) }

func status(err error) int {
	if failure, ok := errors.AsType[*serverError](err); ok {
		return failure.status
	}
	return 0
}

// IsGone tells whether the error means that a guest is not, or no longer, on the node that was asked.
func IsGone(err error) bool { return gone.In(err) }

// IsUnreachable tells whether the node that was asked could not pass a call on to another.
func IsUnreachable(err error) bool {
	return status(err) == pve.StatusNodeConnectFailed || status(err) == pve.StatusNodeRequestFailed
}

// IsDeclined tells whether the server itself refused or failed a read, for example for a missing privilege.
func IsDeclined(err error) bool {
	return slices.Contains([]int{http.StatusForbidden, http.StatusInternalServerError, http.StatusNotImplemented}, status(err))
}

// TaskFailed tells whether the server began a task that then ended with an error.
func TaskFailed(err error) bool {
	failure, ok := errors.AsType[*serverError](err)
	return ok && failure.status == 0
}

// IsStorageBusy tells whether a task gave up waiting for a storage's lock, as happens during many clones.
func IsStorageBusy(err error) bool {
	return storageLocked.In(err) || sharedStorage.In(err) && lockTimeout.In(err)
}

// explain turns the library's errors into one line with a remedy.
func (c *Client) explain(err error) error {
	if err == nil {
		return nil
	}
	if refusal, ok := errors.AsType[*pve.APIError](err); ok {
		return c.explainRefusal(refusal)
	}
	if broken, ok := errors.AsType[*httpguard.Error](err); ok {
		if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
			return fmt.Errorf("%w; set ca_path to a copy of the cluster's /etc/pve/pve-root-ca.pem, or set validate_certs to false", broken)
		} else if !broken.Sent {
			return fmt.Errorf("%w; check api_host and api_port", broken)
		}
		return broken
	}
	_, malformed := errors.AsType[*json.SyntaxError](err)
	if _, misshapen := errors.AsType[*json.UnmarshalTypeError](err); malformed || misshapen {
		err = errNotTheAPI
	}
	return fmt.Errorf("https://%s: %w", c.address, err)
}

func (c *Client) explainRefusal(refusal *pve.APIError) error {
	_, reason, _ := strings.Cut(refusal.Status, " ")
	cause := reason
	if refusal.Message != "" {
		cause = refusal.Message
	}
	for _, key := range slices.Sorted(maps.Keys(refusal.Errors)) {
		cause += " " + key + ": " + refusal.Errors[key]
	}
	failure := &serverError{status: refusal.StatusCode, cause: oneLine(cause)}
	switch code := refusal.StatusCode; {
	case code == http.StatusUnauthorized:
		failure.detail = fmt.Sprintf(": https://%s refuses the credentials of %s; check api_user with its realm, and api_password or api_token_id and api_token_secret", c.address, c.user)
	case onlyForRoot.In(failure):
		failure.detail = "; log in as root@pam with api_password, since a token does not count as root"
	case code == http.StatusForbidden:
		failure.detail = fmt.Sprintf(": https://%s denies this to %s; grant the privilege (a token may need a grant of its own)", c.address, c.user)
		if strings.Contains(cause, "pool") {
			failure.detail += ", and check that the pool exists"
		}
	case IsUnreachable(failure):
		_, below, _ := strings.Cut(refusal.Path, "/nodes/")
		node, _, _ := strings.Cut(below, "/")
		failure.detail = fmt.Sprintf(" (%d): https://%s gets no answer from the node %s; check that node", code, c.address, cmp.Or(node, "behind it"))
	case code != http.StatusBadRequest && code != http.StatusNotImplemented && (code != http.StatusInternalServerError || cause == http.StatusText(code)):
		return fmt.Errorf("https://%s: HTTP %d %s: %w", c.address, code, failure.cause, errNotTheAPI)
	}
	return failure
}

// oneLine puts a server's text on one line, and limits its length.
func oneLine(text string) string {
	const longest = 1000
	if text = strings.Join(strings.Fields(text), " "); len(text) > longest {
		return strings.ToValidUTF8(text[:longest], "") + "..."
	}
	return text
}

// markEffect tells the runtime whether a failed write can have changed anything.
func markEffect(err error) error {
	failure, fromServer := errors.AsType[*serverError](err)
	broken, inTransit := errors.AsType[*httpguard.Error](err)
	_, unfinished := errors.AsType[*unfinishedTask](err)
	switch {
	case err == nil, unfinished:
		return err
	case inTransit && !broken.Sent:
		return module.Refused(err)
	case !fromServer, failure.status == pve.StatusNodeRequestFailed:
		return fmt.Errorf("%w (%w)", err, ErrInDoubt)
	case IsGone(err), stale.In(err):
		return module.Conflict(err)
	case leftPending.In(err):
		return fmt.Errorf("%w; the change stays pending until the VM is restarted", err)
	case failure.status != 0, guestBusy.In(err),
		leftNoTrace.In(err):
		return module.Refused(err)
	}
	return err
}
