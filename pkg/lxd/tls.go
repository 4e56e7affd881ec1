package lxd

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"

	"github.com/canonical/lxd/shared"
	"github.com/canonical/lxd/shared/api"
)

func (c *Connection) tlsConfig(at endpoint) (*tls.Config, error) {
	pair, err := c.clientCertificate(at.remote)
	present := func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }
	if err != nil && c.TrustToken != "" {
		// Another task may be making the certificate just now.
		if future, _ := c.futureCertificate(at.remote); future != "" || c.awaitCertificate(at.remote) {
			// Until the enrolment has created a certificate, the client presents none.
			err, present = nil, func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
				made, _ := c.clientCertificate(at.remote)
				return &made, nil
			}
		}
	}
	if err != nil {
		return nil, at.remote.explainLogin(err)
	}
	host, _, _ := net.SplitHostPort(at.host)
	trust, err := c.serverTrust(at.remote)
	if err != nil {
		return nil, err
	}
	return &tls.Config{
		MinVersion:           tls.VersionTLS12,
		ServerName:           host,
		GetClientCertificate: present,
		// A pinned certificate rarely names the address, so VerifyConnection does the whole check.
		InsecureSkipVerify: true, //nolint:gosec // see above
		VerifyConnection:   func(state tls.ConnectionState) error { return trust.verify(host, state.PeerCertificates) },
	}, nil
}

// certificateFiles finds the client's certificate and key. A name is empty if the task gives none and no usual place has the
// file. stems lists those places.
func (c *Connection) certificateFiles(remote *Remote) (certFile, keyFile string, stems []string) {
	if remote != nil && remote.dir != "" {
		stems = []string{filepath.Join(remote.dir, "clientcerts", remote.name), filepath.Join(remote.dir, "client")}
	}
	for _, dir := range c.Flavour.configDirs() {
		stems = append(stems, filepath.Join(dir, "client"))
	}
	certFile, keyFile = c.ClientCert, c.ClientKey
	for _, stem := range stems {
		if _, err := os.Stat(stem + ".crt"); err == nil && certFile == "" {
			certFile = stem + ".crt"
		}
	}
	for _, stem := range append([]string{strings.TrimSuffix(certFile, ".crt")}, stems...) {
		if _, err := os.Stat(stem + ".key"); err == nil && keyFile == "" {
			keyFile = stem + ".key"
		}
	}
	return certFile, keyFile, stems
}

func (c *Connection) clientCertificate(remote *Remote) (tls.Certificate, error) {
	certFile, keyFile, stems := c.certificateFiles(remote)
	if certFile == "" {
		return tls.Certificate{}, fmt.Errorf("HTTPS needs a client certificate, and there is no %s.crt; set client_cert and client_key, or trust_token", stems[0])
	}
	if strings.Contains(certFile+keyFile, "-----BEGIN") {
		return tls.Certificate{}, errors.New("client_cert and client_key take the paths of files, not their content")
	}
	pair, err := tls.LoadX509KeyPair(certFile, keyFile)
	if err != nil {
		err = fmt.Errorf("cannot load the client certificate %q with the key %q: %w; check client_cert and client_key", certFile, keyFile, err)
	}
	return pair, err
}

// serverTrust says which server certificates to accept. If it is empty, the system's authorities decide.
type serverTrust struct {
	certificates []*x509.Certificate
	fingerprint  string
}

func (c *Connection) serverTrust(remote *Remote) (trust serverTrust, err error) {
	text := []byte(c.ServerCert)
	if c.ServerCert == "" {
		text = []byte(remote.ServerCert())
	} else if !strings.Contains(c.ServerCert, "-----BEGIN") {
		if text, err = os.ReadFile(c.ServerCert); err != nil {
			return trust, fmt.Errorf("cannot read server_cert: %w; give a file on the host that runs the module, or PEM text", err)
		}
	}
	for block, rest := pem.Decode(bytes.TrimLeft(text, "\ufeff \t")); block != nil; block, rest = pem.Decode(rest) {
		if certificate, err := x509.ParseCertificate(block.Bytes); err == nil {
			trust.certificates = append(trust.certificates, certificate)
		}
	}
	if len(trust.certificates) == 0 && c.ServerCert != "" {
		return trust, errors.New("server_cert holds no PEM certificate; use the server.crt from the daemon's folder")
	}
	if c.TrustToken != "" && len(trust.certificates) == 0 {
		token, err := decodeToken(c.TrustToken)
		return serverTrust{fingerprint: token.Fingerprint}, err
	}
	return trust, nil
}

func decodeToken(text string) (token api.CertificateAddToken, err error) {
	// The library's decoder is not used, because it also requires a client name and server addresses, which a task does not
	// need.
	decoded, err := base64.StdEncoding.DecodeString(strings.TrimSpace(text))
	if err != nil || json.Unmarshal(decoded, &token) != nil || token.Fingerprint == "" {
		return token, errors.New("trust_token is not a trust token; make one with `config trust add` on the server")
	}
	return token, nil
}

func (t serverTrust) verify(host string, chain []*x509.Certificate) error {
	fingerprint := shared.CertFingerprint(chain[0])
	options := x509.VerifyOptions{DNSName: host, Intermediates: x509.NewCertPool()}
	if len(t.certificates) > 0 {
		options.Roots = x509.NewCertPool()
	}
	for _, certificate := range t.certificates {
		if certificate.Equal(chain[0]) {
			return nil
		}
		options.Roots.AddCert(certificate)
	}
	if fingerprint == t.fingerprint {
		return nil
	}
	for _, certificate := range chain[1:] {
		options.Intermediates.AddCert(certificate)
	}
	if _, err := chain[0].Verify(options); err != nil {
		return fmt.Errorf("the server's certificate (fingerprint %.12s) is not trusted: %w; set server_cert to the server's own, or use a trust_token from it", fingerprint, err)
	}
	return nil
}
