// Package libvirt connects to libvirt daemons as virsh does, and holds what their modules share.
package libvirt

import (
	"maps"
	"strings"

	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// Group is the action group of the libvirt modules.
const Group = "libvirt"

const systemURI = "qemu:///system"

// Connection holds the options that say how to reach a daemon.
type Connection struct {
	URI        string
	APITimeout int
}

// Spec declares the connection options.
func (c *Connection) Spec() argspec.Spec {
	return argspec.Spec{Options: []argspec.Option{
		{Name: "uri", Into: &c.URI, Default: systemURI, Env: []string{"LIBVIRT_DEFAULT_URI"},
			Selects: "write qemu:///system for this host's daemon, or leave uri out",
			Doc: "The daemon, as C(virsh --connect) takes it: V(qemu:///session), V(qemu+ssh://USER@HOST/system), " +
				"V(qemu+tcp://HOST/system), V(qemu+tls://HOST/system), or an alias from C(libvirt.conf).\n\n" +
				"SSH runs the C(ssh) program of the user who runs the module, with that user's configuration."},
		{Name: "api_timeout", Into: &c.APITimeout, Default: 20,
			Doc: "Seconds that the daemon has to answer one request. A long job, such as a copy, may go on for as long as the daemon still responds."},
		module.RevealOption(),
	}}
}

// Conceal keeps the secrets inside xml, cloudinit_config and spec out of the result's invocation. Tasks get it by embedding Connection.
func (*Connection) Conceal(args map[string]any) map[string]any {
	shown := maps.Clone(args)
	if text, ok := args["xml"].(string); ok {
		shown["xml"] = xmldef.Conceal(text)
	} else if args["xml"] != nil {
		shown["xml"] = module.Hidden // such as the list that query() gives
	}
	// A signed URL has its credentials in the query.
	for _, name := range []string{"url", "checksum"} {
		if text, _ := args[name].(string); strings.Contains(text, "?") {
			shown[name] = text[:strings.Index(text, "?")+1] + module.Hidden
		}
	}
	// Any text in it can hold a password or a key.
	if shown["cloudinit_config"] != nil {
		shown["cloudinit_config"] = module.Hidden
	}
	if shown["spec"] != nil {
		shown["spec"] = concealSpec(shown["spec"])
	}
	return shown
}

// concealSpec hides cloud-init's data, even under a misspelt or misplaced key, or in a spec that is given as text.
func concealSpec(spec any) any {
	options, isMap := spec.(map[string]any)
	if !isMap {
		return module.Hidden
	}
	options = maps.Clone(options)
	for name, value := range options {
		if lower := strings.ToLower(name); value != nil && (strings.Contains(lower, "cloud") || strings.Contains(lower, "data")) {
			options[name] = module.Hidden
		}
	}
	return options
}

// LockName names an object for module.Resource's Locks. It leaves out the daemon, which many URIs can lead to.
func LockName(kind, name string) string { return "libvirt " + kind + " " + name }
