// Package proxmox connects to a Proxmox VE cluster, finds its guests and awaits its tasks.
package proxmox

import (
	"github.com/brisk-virt/brisk.virt/pkg/argspec"
	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// Group is the action group of the Proxmox modules.
const Group = "proxmox"

// SimulatorNote goes into the documentation of every Proxmox module.
const SimulatorNote = "Verified against a simulator and the API schema of Proxmox VE 9.1, not against a live cluster."

// Connection holds the options that say how to reach a cluster.
type Connection struct {
	host, user, password, otp string
	tokenID, tokenSecret      string
	caPath                    string
	port, apiTimeout          int
	validateCerts             bool
}

// Spec declares the connection options.
func (c *Connection) Spec() argspec.Spec {
	return argspec.Spec{
		Options: []argspec.Option{
			{Name: "api_host", Into: &c.host, Required: true, Env: []string{"PROXMOX_HOST"},
				Doc: "Any node of the cluster, as a name or an address. A port after a colon overrides O(api_port)."},
			{Name: "api_port", Into: &c.port, Env: []string{"PROXMOX_PORT"}, Doc: "The API's port, if it is not 8006."},
			{Name: "api_user", Into: &c.user, Required: true, Env: []string{"PROXMOX_USER"}, Doc: "The user with its realm, as in C(root@pam)."},
			{Name: "api_password", Into: &c.password, Secret: true, Env: []string{"PROXMOX_PASSWORD"},
				Doc: "The user's password. It is used even if a token is given too. A token is faster, since it needs no login request."},
			{Name: "api_otp", Into: &c.otp, Secret: true, Env: []string{"PROXMOX_OTP"}, Doc: "A TOTP code, for a user with a second factor. Another kind goes with its name, as in C(recovery:KEY) or C(yubico:CODE)."},
			{Name: "api_token_id", Into: &c.tokenID, NotSecret: true, Env: []string{"PROXMOX_TOKEN_ID"},
				Doc: "The name of an API token of O(api_user): C(ci) for C(root@pam!ci)."},
			{Name: "api_token_secret", Into: &c.tokenSecret, Secret: true, Env: []string{"PROXMOX_TOKEN_SECRET"}, Doc: "The secret of O(api_token_id)."},
			{Name: "validate_certs", Into: &c.validateCerts, Default: true, Env: []string{"PROXMOX_VALIDATE_CERTS"},
				Doc: "Whether to verify the server's certificate. Without verification, anybody who can intercept the connection can read " +
					"the credentials."},
			{Name: "ca_path", Into: &c.caPath, Type: argspec.Path, Env: []string{"PROXMOX_CA_PATH"},
				Doc: "PEM file with the authority that signed the server's certificate, such as a copy of the cluster's C(/etc/pve/pve-root-ca.pem)."},
			{Name: "api_timeout", Into: &c.apiTimeout, Default: 20, Env: []string{"PROXMOX_API_TIMEOUT"}, Doc: "Seconds that the server has to answer one request."},
			module.RevealOption(),
		},
		RequiredTogether: [][]string{{"api_token_id", "api_token_secret"}},
		RequiredOneOf:    [][]string{{"api_password", "api_token_id"}},
	}
}
