package faults

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"net/http/httputil"
	"os"
	"path/filepath"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/tests/lab"
)

func (p *Proxy) serveHTTP(t lab.T, dir string) {
	quiet := log.New(io.Discard, "", 0)
	scheme, network := "http", "unix"
	if p.server.Protocol == HTTPS {
		scheme, network = "https", "tcp"
	}
	upstream := &httputil.ReverseProxy{
		Rewrite:      func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = scheme, "upstream" },
		ErrorLog:     quiet,
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
		Transport: &http.Transport{
			DisableKeepAlives: true,
			TLSClientConfig:   &tls.Config{InsecureSkipVerify: true}, //nolint:gosec // the test's own server
			DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
				return new(net.Dialer).DialContext(ctx, network, p.server.Address)
			},
		},
	}
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.redirected = true
	}))
	t.Cleanup(elsewhere.Close)

	front := &httptest.Server{Listener: p.listener, Config: &http.Server{
		ErrorLog: quiet, ReadHeaderTimeout: time.Minute,
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { p.handle(w, r, upstream, elsewhere.URL) }),
	}}
	if p.server.Protocol != HTTPS {
		front.Start()
		return
	}
	front.StartTLS()
	p.CAFile = filepath.Join(dir, "ca.pem")
	require.NoError(t, os.WriteFile(p.CAFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: front.Certificate().Raw}), 0o600))
}

func (p *Proxy) handle(w http.ResponseWriter, r *http.Request, upstream *httputil.ReverseProxy, elsewhere string) {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	isSFTP := r.Header.Get("Upgrade") == "sftp"
	fault := p.admit(r.Method+" "+r.URL.RequestURI(), string(body), r.Method != http.MethodGet || isSFTP)
	switch fault {
	case Pass:
		if isSFTP {
			p.splice(w, r)
		} else if r.Header.Get("Upgrade") != "" {
			upstream.ServeHTTP(w, r)
		} else {
			relay(w, r, upstream)
		}
		return
	case inFlight:
		sent := httptrace.WithClientTrace(context.WithoutCancel(r.Context()), &httptrace.ClientTrace{
			WroteRequest: func(httptrace.WroteRequestInfo) { p.strike() },
		})
		upstream.ServeHTTP(httptest.NewRecorder(), r.WithContext(sent))
	case LoseReply, HoldReply:
		if r.Header.Get("Upgrade") == "" {
			upstream.ServeHTTP(httptest.NewRecorder(), r)
		}
	}
	p.strike()
	switch fault {
	case Stall, HoldReply, inFlight:
		<-p.closed
	case ErrorPage:
		w.Header().Set("Content-Type", "text/html")
		w.WriteHeader(http.StatusNotFound) // the status that a careless client takes for "absent"
		_, _ = io.WriteString(w, errorPage)
		return
	case Redirect:
		http.Redirect(w, r, elsewhere, http.StatusTemporaryRedirect)
		return
	case Truncate:
		w.Header().Set("Content-Length", "1000")
		_, _ = io.WriteString(w, `{"type": "sync", "data": [`)
		w.(http.Flusher).Flush()
	case Drip, Flood:
		p.pour(w, fault)
	}
	panic(http.ErrAbortHandler)
}

const errorPage = "<html>\n<body>\n<h1>Not Found</h1>\n</body>\n</html>\n"

// relay passes the status line on as it is, since Proxmox puts its errors there and net/http would reword it.
func relay(w http.ResponseWriter, r *http.Request, upstream *httputil.ReverseProxy) {
	out := r.Clone(context.WithoutCancel(r.Context()))
	upstream.Rewrite(&httputil.ProxyRequest{In: r, Out: out})
	out.RequestURI = ""
	response, err := upstream.Transport.RoundTrip(out)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	defer func() { _ = response.Body.Close() }()
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	response.Close = true
	_ = response.Write(conn)
	_ = conn.Close()
}

// splice copies bytes between the two connections itself, because net/http does not recognise the reply with which LXD 5.0
// switches to SFTP.
func (p *Proxy) splice(w http.ResponseWriter, r *http.Request) {
	server, err := net.Dial("unix", p.server.Address)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	defer func() { _ = server.Close() }()
	client, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	defer func() { _ = client.Close() }()
	go func() {
		_ = r.Write(server)
		_, _ = io.Copy(server, client)
		_ = server.Close()
	}()
	_, _ = io.Copy(client, server)
}

// pour sends white space without end: a byte now and then, or as much as the client takes.
func (p *Proxy) pour(w io.Writer, fault Fault) {
	chunk, pause := []byte(" "), 100*time.Millisecond
	if fault == Flood {
		chunk, pause = bytes.Repeat(chunk, 1<<20), 0
	}
	for {
		if _, err := w.Write(chunk); err != nil {
			return
		}
		if flusher, ok := w.(http.Flusher); ok {
			flusher.Flush()
		}
		select {
		case <-p.closed:
			return
		case <-time.After(pause):
		}
	}
}
