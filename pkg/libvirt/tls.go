package libvirt

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
)

func (a *address) dialTLS(ctx context.Context) (net.Conn, error) {
	config, err := a.tlsConfig()
	if err != nil {
		return nil, err
	}
	plain, err := a.dialTCP(ctx, "16514")
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = plain.Close() })()
	conn := tls.Client(plain, config)
	if err := conn.HandshakeContext(ctx); err != nil {
		_ = plain.Close()
		return nil, fmt.Errorf("%w; check cacert.pem and the host name", err)
	}
	// The daemon sends one byte once it has accepted the client's certificate.
	var verdict [1]byte
	if _, err := io.ReadFull(conn, verdict[:]); err != nil || verdict[0] != 1 {
		_ = plain.Close()
		return nil, errors.New("the daemon does not accept the client certificate; check clientcert.pem and the daemon's tls_allowed_dn_list")
	}
	return conn, nil
}

// verifyDaemon also takes a certificate that names the host only as its common name, as libvirt's own client does.
func verifyDaemon(chain []*x509.Certificate, roots *x509.CertPool, host string) error {
	leaf, options := chain[0], x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool(), DNSName: host}
	for _, intermediate := range chain[1:] {
		options.Intermediates.AddCert(intermediate)
	}
	if len(leaf.DNSNames)+len(leaf.IPAddresses) == 0 && strings.EqualFold(leaf.Subject.CommonName, host) {
		options.DNSName = ""
	}
	_, err := leaf.Verify(options)
	return err
}

// pkiFiles looks where libvirt's own client does.
func (a *address) pkiFiles() (authority, cert, key string) {
	in := func(dir string) (string, string, string) {
		return filepath.Join(dir, "cacert.pem"), filepath.Join(dir, "clientcert.pem"), filepath.Join(dir, "clientkey.pem")
	}
	if dir := a.params["pkipath"]; dir != "" {
		return in(dir)
	}
	authority, cert, key = "/etc/pki/CA/cacert.pem", "/etc/pki/libvirt/clientcert.pem", "/etc/pki/libvirt/private/clientkey.pem"
	if home, err := os.UserHomeDir(); err == nil && os.Geteuid() != 0 {
		ownAuthority, ownCert, ownKey := in(filepath.Join(home, ".pki", "libvirt"))
		if _, err := os.Stat(ownAuthority); err == nil {
			authority = ownAuthority
		}
		if _, err := os.Stat(ownCert); err == nil {
			cert, key = ownCert, ownKey
		}
	}
	return authority, cert, key
}

func (a *address) tlsConfig() (*tls.Config, error) {
	authority, cert, key := a.pkiFiles()
	roots := x509.NewCertPool()
	config := &tls.Config{ServerName: a.host, InsecureSkipVerify: true} //nolint:gosec // VerifyConnection does the whole check
	if !a.flag("no_verify") {
		config.VerifyConnection = func(state tls.ConnectionState) error { return verifyDaemon(state.PeerCertificates, roots, a.host) }
		pem, err := os.ReadFile(authority) //nolint:gosec // the user's own file
		if err != nil {
			return nil, fmt.Errorf("%w; put the CA certificate there, or name its folder with ?pkipath=", err)
		}
		if !roots.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s holds no PEM certificate", authority)
		}
	}
	// A daemon may be set to ask for no certificate.
	if _, err := os.Stat(cert); errors.Is(err, fs.ErrNotExist) {
		return config, nil
	}
	pair, err := tls.LoadX509KeyPair(cert, key)
	if err != nil {
		return nil, fmt.Errorf("client certificate %s: %w", cert, err)
	}
	config.Certificates = []tls.Certificate{pair}
	return config, nil
}
