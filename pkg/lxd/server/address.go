package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"

	"github.com/brisk-virt/brisk.virt/pkg/lxd"
)

const addressKey = "core.https_address"

// hostAfter returns the HOST:PORT at which a client that now uses host will find the server once it listens on address.
func hostAfter(host, address string) string {
	name, port, err := net.SplitHostPort(address)
	if err != nil {
		name = strings.Trim(address, "[]")
	}
	if name == "" || net.ParseIP(name).IsUnspecified() {
		name, _, _ = net.SplitHostPort(host)
	}
	return net.JoinHostPort(name, cmp.Or(port, "8443"))
}

func isLoopback(host string) bool {
	name, _, _ := net.SplitHostPort(host)
	return name == "localhost" || net.ParseIP(name).IsLoopback()
}

// checkStaysReachable refuses an address that would put the server out of this connection's reach. host is empty for a
// socket.
func checkStaysReachable(host, address string) error {
	if host != "" && (address == "" || isLoopback(hostAfter(host, address)) && !isLoopback(host)) {
		return errors.New("with that " + addressKey + " the server would be out of this connection's reach; run the task on the server itself, over its socket")
	}
	return nil
}

// NextURL returns the URL that the server has if an earlier run of this task has already moved it from the old one. It
// returns "" if the task would not move it.
func (t *Wish) NextURL(old string) string {
	parsed, err := url.Parse(strings.TrimSpace(old))
	if err != nil || parsed.Scheme != "https" || t.config[addressKey] == "" {
		return ""
	}
	host := net.JoinHostPort(parsed.Hostname(), cmp.Or(parsed.Port(), "443"))
	if next := hostAfter(host, t.config[addressKey]); next != host && checkStaysReachable(host, t.config[addressKey]) == nil {
		return "https://" + next
	}
	return ""
}

// newURL returns the server's URL after a move that was only simulated or could not be read back. Otherwise it returns "".
func (t *Wish) newURL(now observation) string {
	if !now.moved {
		return ""
	}
	return t.NextURL(t.client.Endpoint())
}

// moveOn switches the connection to the task's new address, and tells whether the same server answers there.
func (t *Wish) moveOn(ctx context.Context) (bool, error) {
	next := strings.TrimPrefix(t.NextURL(t.client.Endpoint()), "https://")
	if next == "" {
		return false, nil
	}
	err := t.client.MoveTo(ctx, next)
	return err == nil, err
}

// follow reads the settings back from a server that no longer answers at its old address.
func (t *Wish) follow(ctx context.Context, lost error) (observation, error) {
	switch moved, err := t.moveOn(ctx); {
	case moved:
		return t.Observe(ctx)
	case err != nil && !lxd.IsServersWord(lost):
		// This is only a warning, because the server has confirmed the change and a later task may open the firewall.
		t.run.Warn(fmt.Sprintf("%s: it has taken the new address, but this host does not reach it there: %v", t, err))
		return *t.written, nil
	}
	return observation{}, lost
}
