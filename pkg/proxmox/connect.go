package proxmox

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"
	"unicode"

	pve "github.com/luthermonson/go-proxmox"

	"github.com/brisk-virt/brisk.virt/pkg/httpguard"
	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/poll"
)

// ticketRenewal is half of a ticket's life.
const ticketRenewal = time.Hour

// Connect logs in, unless there is a token. The timeout is the task's, in seconds.
func (c *Connection) Connect(ctx context.Context, run *module.Run, timeout int) (*Client, error) {
	address, err := c.address()
	if err != nil {
		return nil, err
	}
	if c.apiTimeout < 1 || timeout < 0 {
		return nil, errors.New("api_timeout must be 1 or more, and timeout 0 or more")
	}
	trust, err := c.trust()
	if err != nil {
		return nil, err
	}
	client := &Client{Limits: limits(timeout), root: c.user == "root@pam" && c.password != "", connection: &connection{
		run: run, address: address, user: strings.TrimSpace(c.user), patience: poll.Seconds(c.apiTimeout),
		reserved: map[int]bool{},
	}}
	client.http = &http.Client{Transport: &httpguard.Transport{
		Endpoint: "https://" + address, Patience: client.patience,
		PingPath: "/api2/json/access/domains", WriteLimit: client.Limits.Copy, WriteLimitOption: "timeout",
		// Idle connections are closed early. A write on one that the server is about to close would have an unknown outcome.
		Next: &http.Transport{TLSClientConfig: trust, Proxy: http.ProxyFromEnvironment, IdleConnTimeout: 3 * time.Second, MaxIdleConnsPerHost: keptConnections},
	}}
	if c.password != "" {
		return client, client.login(ctx, c.password, c.otp)
	}
	if id := strings.TrimSpace(c.tokenID); strings.Contains(id, "!") {
		client.user = id
	} else {
		client.user += "!" + id
	}
	secret := strings.TrimSpace(c.tokenSecret)
	run.Secret(secret)
	if secret == "" || strings.ContainsFunc(client.user+secret, unicode.IsControl) {
		return nil, errors.New("there are no usable credentials; give api_password, or api_token_id and api_token_secret, each on one line")
	}
	client.api = client.library(pve.WithAPIToken(client.user, secret))
	return client, nil
}

// address takes a host as people write it: with a port, as a bare IPv6 address, or as the web interface's URL.
func (c *Connection) address() (string, error) {
	host := strings.TrimPrefix(strings.TrimSpace(c.host), "https://")
	if strings.Contains(host, "@") {
		return "", errors.New("api_host must not hold credentials; give them as api_user and api_password")
	}
	if strings.Contains(host, ":") && net.ParseIP(host) != nil {
		host = "[" + host + "]"
	}
	parsed, err := url.Parse("https://" + host)
	if err != nil || parsed.Hostname() == "" || parsed.RawQuery != "" || strings.Trim(strings.TrimPrefix(parsed.Path, "/api2/json"), "/") != "" {
		return "", fmt.Errorf("api_host %q is not a host; write it as pve1.example.org or pve1.example.org:8006 (HTTPS is always used)", c.host)
	}
	return net.JoinHostPort(parsed.Hostname(), cmp.Or(parsed.Port(), strconv.Itoa(cmp.Or(c.port, 8006)))), nil
}

func (c *Connection) trust() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12, InsecureSkipVerify: !c.validateCerts} //nolint:gosec // the user's explicit choice
	// The Python modules honour the variable of their HTTP library.
	file := cmp.Or(c.caPath, os.Getenv("REQUESTS_CA_BUNDLE"))
	if file == "" || !c.validateCerts {
		return config, nil
	}
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, fmt.Errorf("ca_path: %w; the file must be on the host that runs the module", err)
	}
	config.RootCAs = x509.NewCertPool()
	if !config.RootCAs.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("ca_path: %s holds no PEM certificate; use a copy of the cluster's /etc/pve/pve-root-ca.pem", file)
	}
	return config, nil
}

// library sets the logger's level to none, since it would print request bodies.
func (c *Client) library(options ...pve.Option) *pve.Client {
	return pve.NewClient("https://"+c.address+"/api2/json",
		append(options, pve.WithHTTPClient(c.http), pve.WithLogger(&pve.LeveledLogger{}), pve.WithUserAgent(module.Collection))...)
}

// login is a raw call, because the library's own overlooks a missing second factor.
func (c *Client) login(ctx context.Context, password, otp string) error {
	params := Params{"username": c.user, "password": password}
	// The server wants the kind of factor first, as in recovery:KEY.
	if otp = strings.Join(strings.Fields(otp), ""); otp != "" && !strings.Contains(otp, ":") {
		otp = "totp:" + otp
	}
	params.Set("otp", otp)
	var session struct {
		Ticket  string `json:"ticket"`
		CSRF    string `json:"CSRFPreventionToken"`
		NeedTFA Text   `json:"NeedTFA"`
	}
	if err := c.library().Post(ctx, "/access/ticket", params, &session); err != nil {
		return c.explain(err)
	}
	c.run.Secret(session.Ticket, session.CSRF)
	switch {
	case session.NeedTFA == "1":
		return fmt.Errorf("%s needs a second factor at %s; give api_otp, or use an API token", c.user, c.address)
	case session.Ticket == "":
		return c.explain(errNotTheAPI)
	}
	c.api, c.ticket, c.loggedIn = c.library(pve.WithSession(session.Ticket, session.CSRF)), session.Ticket, time.Now()
	return nil
}

// session renews the ticket of a task that has waited for long.
func (c *Client) session(ctx context.Context) (*pve.Client, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ticket != "" && time.Since(c.loggedIn) > ticketRenewal {
		if err := c.login(ctx, c.ticket, ""); err != nil {
			return nil, err
		}
	}
	return c.api, nil
}
