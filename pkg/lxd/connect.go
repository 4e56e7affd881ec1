package lxd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"syscall"

	lxdclient "github.com/canonical/lxd/client"
	"github.com/canonical/lxd/shared/api"

	"github.com/brisk-virt/brisk.virt/pkg/httpguard"
	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/poll"
)

const pollsAtOnce = 16

// server is what the Clients of one connection share.
type server struct {
	options   Connection
	endpoint  endpoint
	transport *http.Transport
	api       *lxdclient.ProtocolLXD
	run       *module.Run
	// identity tells servers apart however their addresses are spelt. It is empty for this host's own.
	identity string
	// polls is a semaphore that limits how many waiting instances poll the server at once.
	polls chan struct{}

	mu   sync.Mutex
	info *api.Server
}

// Connect prepares a client for a project, which may be empty. Over a Unix socket it makes no request. Over HTTPS it checks
// that the server trusts the client, and enrols the client if the task allows. In check mode it returns a nil client and no
// error if it would have to enrol.
func (c *Connection) Connect(ctx context.Context, run *module.Run, project string) (*Client, error) {
	if c.APITimeout <= 0 || c.OperationTimeout <= 0 {
		return nil, errors.New("api_timeout and operation_timeout must be at least 1 second")
	}
	at, err := c.locate()
	if err != nil {
		return nil, err
	}
	if at.tunnel != nil {
		if err = at.tunnel.prepare(c); err != nil {
			return nil, fmt.Errorf("%s: %w", at, err)
		}
	}
	// An unused pooled connection blocks LXD 5.0 from accepting others on its socket, so keep-alive is off.
	transport := &http.Transport{DisableKeepAlives: true, DisableCompression: true, DialContext: at.dial}
	if at.host != "" {
		transport.Proxy = http.ProxyFromEnvironment
		if transport.TLSClientConfig, err = c.tlsConfig(at); err != nil {
			return nil, err
		}
	}
	var next http.RoundTripper = &httpguard.Transport{
		Next: transport, Endpoint: at.String(), Patience: poll.Seconds(c.APITimeout),
		PingPath: "/", WriteLimit: poll.Seconds(c.OperationTimeout), WriteLimitOption: "operation_timeout",
	}
	if run.Verbosity >= 4 {
		next = newRequestLog(run, next)
	}
	// SkipGetServer saves a request. It is safe because raw calls do not depend on the server's list of extensions.
	raw, err := lxdclient.ConnectLXDHTTPWithContext(ctx, &lxdclient.ConnectionArgs{SkipGetServer: true, UserAgent: module.Collection}, &http.Client{Transport: next})
	if err != nil {
		return nil, err
	}
	client := &Client{
		server:  &server{options: *c, endpoint: at, transport: transport, api: raw.(*lxdclient.ProtocolLXD), run: run, polls: make(chan struct{}, pollsAtOnce)},
		Project: cmp.Or(project, at.project, api.ProjectDefaultName),
	}
	if at.tunnel != nil {
		client.identity = at.tunnel.host
	}
	if at.host != "" {
		if trusted, err := client.ensureTrust(ctx); !trusted {
			return nil, err
		}
		if host, _, _ := net.SplitHostPort(at.host); host != "localhost" && !net.ParseIP(host).IsLoopback() {
			client.identity = client.info.Environment.CertificateFingerprint
		}
	}
	return client, nil
}

// ConnectTo reaches another server, named by a URL or as a remote, with this client's certificate.
func (c *Client) ConnectTo(ctx context.Context, address, certificate, project string) (*Client, error) {
	other := c.options
	other.URL, other.Remote, other.ServerCert, other.TrustPassword, other.TrustToken = address, "", certificate, "", ""
	if !strings.Contains(address, "/") {
		other.URL, other.Remote = "", address
	}
	return other.Connect(ctx, c.run, project)
}

func (e endpoint) dial(ctx context.Context, network, address string) (net.Conn, error) {
	if e.tunnel != nil {
		return e.tunnel.dial(ctx)
	}
	if e.socket != "" {
		network, address = "unix", e.socket
	}
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = errors.New("the socket does not exist; start the daemon, or set url")
	case errors.Is(err, fs.ErrPermission):
		err = errors.New("permission denied; use become, or add the user to the daemon's group")
	case errors.Is(err, syscall.ECONNREFUSED):
		err = errors.New("connection refused; start the daemon, or check url")
	}
	return conn, err
}

// base is where requests really go, in place of the client library's placeholder.
func (e endpoint) base() url.URL {
	if e.socket != "" {
		return url.URL{Scheme: "http", Host: "unix.socket"}
	}
	return url.URL{Scheme: "https", Host: e.host}
}

// TakeTurn waits until few enough others are polling the server, and returns the function that ends the turn.
func (c *Client) TakeTurn() func() {
	c.polls <- struct{}{}
	return func() { <-c.polls }
}

// Info describes the server. It is read once.
func (c *Client) Info(ctx context.Context) (*api.Server, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.info == nil {
		var info api.Server
		if err := c.Get(module.Live(ctx), Path(), &info); err != nil {
			return nil, err
		}
		if info.APIVersion == "" {
			return nil, fmt.Errorf("%s: %w", c.endpoint, errNotAServer)
		}
		c.info = &info
	}
	return c.info, nil
}

// Kind tells whether the server is LXD or Incus, whichever module is in use.
func (c *Client) Kind(ctx context.Context) (Flavour, error) {
	info, err := c.Info(ctx)
	if err == nil && info.Environment.Server == string(Incus) {
		return Incus, nil
	}
	return LXD, err
}
