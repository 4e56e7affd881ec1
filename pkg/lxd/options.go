// Package lxd connects to LXD and Incus servers, and holds what their modules share.
package lxd

import (
	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// Flavour says which socket and client configuration a module looks for first.
// It is also the module's action group.
type Flavour string

// The flavours.
const (
	LXD   Flavour = "lxd"
	Incus Flavour = "incus"
)

const (
	lxdURL   = "unix:/var/lib/lxd/unix.socket"
	snapURL  = "unix:/var/snap/lxd/common/lxd/unix.socket"
	incusURL = "unix:/var/lib/incus/unix.socket"
)

func (f Flavour) defaultURL() string {
	if f == Incus {
		return incusURL
	}
	return lxdURL
}

// inOrder returns both flavours, this one first.
func (f Flavour) inOrder() []Flavour {
	if f == Incus {
		return []Flavour{Incus, LXD}
	}
	return []Flavour{LXD, Incus}
}

// Connection holds the options that say how to reach a server.
type Connection struct {
	Flavour Flavour

	URL, SnapURL, Remote              string
	ClientCert, ClientKey, ServerCert string
	TrustPassword, TrustToken         string
	APITimeout, OperationTimeout      int
}

// Spec declares the connection options.
func (c *Connection) Spec() argspec.Spec {
	return argspec.Spec{Options: []argspec.Option{
		{Name: "url", Into: &c.URL, Default: c.Flavour.defaultURL(),
			Selects: "name the server, or leave url out for the default socket",
			Doc: "The server, as C(unix:PATH), C(https://HOST:PORT) or C(ssh://USER@HOST).\n\n" +
				"C(ssh://) reaches the daemon's socket on that host through the C(ssh) program of the user who runs the module, with that user's configuration. " +
				"A port and the socket's path may follow the host.\n\n" +
				"With the default, the module looks for the socket in these places: E(LXD_SOCKET), E(LXD_DIR), O(snap_url) and " +
				"C(/var/lib/lxd) for LXD; " +
				"E(INCUS_SOCKET), E(INCUS_DIR), C(/run/incus) and C(/var/lib/incus) for Incus. " +
				"An C(lxd_*) module tries LXD first, and an C(incus_*) module tries Incus first."},
		{Name: "snap_url", Into: &c.SnapURL, Default: snapURL, Doc: "Where to look for the socket of an LXD snap."},
		{Name: "remote", Into: &c.Remote, Selects: "name the remote, write local for this host's server, or leave remote out",
			Doc: "A remote of the C(lxc) or C(incus) client, in place of O(url). " +
				"Its address, project and certificates are read from the configuration of the user who runs the module."},
		{Name: "client_cert", Into: &c.ClientCert, Type: argspec.Path, Aliases: []string{"cert_file"},
			Doc: "File with the certificate to present over HTTPS. By default, the C(client.crt) of the C(lxc) or C(incus) client."},
		{Name: "client_key", Into: &c.ClientKey, Type: argspec.Path, Aliases: []string{"key_file"}, NotSecret: true,
			Doc: "File with the key of O(client_cert). By default, the C(client.key) of the C(lxc) or C(incus) client."},
		{Name: "server_cert", Into: &c.ServerCert, Type: argspec.Path,
			Doc: "The server's certificate, or that of its authority, as a file or as PEM text. Needed when the system does not trust it."},
		{Name: "trust_password", Into: &c.TrustPassword, Secret: true,
			Doc: "Enrols the client certificate if the server does not trust it yet. Only older LXD servers have a password."},
		{Name: "trust_token", Into: &c.TrustToken, Secret: true,
			Doc: "Enrols the client certificate if the server does not trust it yet. The token also identifies the server, so O(server_cert) can be left out."},
		{Name: "api_timeout", Into: &c.APITimeout, Default: 20, Doc: "Seconds that the server has to answer one request."},
		{Name: "operation_timeout", Into: &c.OperationTimeout, Default: 3600,
			Doc: "Seconds to wait for a long job of the server's, such as an image download or a copy."},
		module.RevealOption(),
	}}
}

// ProjectOption declares the option that scopes a task.
func ProjectOption(into *string) argspec.Option {
	return argspec.Option{Name: "project", Into: into, Selects: "name the project, or write default",
		Doc: "The project to work in. By default the remote's, or else C(default)."}
}

// LogsReturn documents the key that Connect adds.
var LogsReturn = module.Return{
	Name: "logs", Type: argspec.List, When: "with C(-vvvv)", Doc: "Each request and its response, with secrets hidden.",
	Sample: `[{"type": "sent request", "request": {"method": "GET", "url": "/1.0", "json": null, "timeout": null}, "response": {"json": {}}}]`,
}
