package lxd

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/canonical/lxd/shared"

	"github.com/brisk-virt/brisk.virt/pkg/hostlock"
)

// Host is the HOST:PORT of a connection over HTTPS, and empty for any other.
func (c *Client) Host() string { return c.endpoint.host }

// MoveTo switches an HTTPS connection to another address of the same server. If the server does not answer there, the
// connection keeps its old address.
func (c *Client) MoveTo(ctx context.Context, host string) error {
	before, err := c.Info(ctx)
	if err != nil {
		return err
	}
	old := c.endpoint.host
	c.endpoint.host, c.info = host, nil
	after, err := c.Info(ctx)
	if err == nil && after.Environment.CertificateFingerprint != before.Environment.CertificateFingerprint {
		err = fmt.Errorf("%s is another server", c.endpoint)
	}
	if err != nil {
		c.endpoint.host, c.info = old, before
	}
	return err
}

// OwnFingerprint returns the fingerprint of the client certificate in use, or "" over a socket.
func (c *Client) OwnFingerprint() (string, error) {
	if c.endpoint.host == "" {
		return "", nil
	}
	pair, err := c.options.clientCertificate(c.endpoint.remote)
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("%x", sha256.Sum256(pair.Certificate[0])), nil
}

// futureCertificate returns the paths at which a task with a token will create its missing client certificate and key. They
// are empty if it will create none.
func (c *Connection) futureCertificate(remote *Remote) (certFile, keyFile string) {
	found, _, _ := c.certificateFiles(remote)
	dirs := c.Flavour.configDirs()
	if remote != nil && remote.dir != "" {
		dirs = []string{remote.dir}
	}
	if c.TrustToken == "" || found == "" && len(dirs) == 0 {
		return "", ""
	} else if found == "" {
		found = filepath.Join(dirs[0], "client.crt")
	}
	certFile, keyFile = found, cmp.Or(c.ClientKey, strings.TrimSuffix(found, ".crt")+".key")
	for _, file := range []string{certFile, keyFile} {
		// A key is never replaced, since a certificate elsewhere may depend on it.
		if _, err := os.Lstat(file); !errors.Is(err, fs.ErrNotExist) || strings.Contains(file, "-----BEGIN") || certFile == keyFile {
			return "", ""
		}
	}
	return certFile, keyFile
}

// certificateLock has the tasks that enrol this host at several servers take turns, so that all use one certificate.
const certificateLock = "lxd client certificate"

// awaitCertificate tells whether a client certificate exists. It first waits for any task that has written only one of the
// two files.
func (c *Connection) awaitCertificate(remote *Remote) bool {
	if release, err := hostlock.Acquire(context.Background(), certificateLock); err == nil {
		release()
	}
	_, err := c.clientCertificate(remote)
	return err == nil
}

func (c *Connection) makeCertificate(ctx context.Context, remote *Remote) error {
	release, err := hostlock.Acquire(ctx, certificateLock)
	if err != nil && !errors.Is(err, hostlock.ErrUnavailable) {
		return err
	}
	defer release()
	certFile, keyFile := c.futureCertificate(remote)
	if certFile == "" {
		return nil
	}
	certificate, key, err := shared.GenerateMemCert(true, shared.CertOptions{})
	if err != nil {
		return err
	}
	if err := placeFile(keyFile, key); err != nil {
		return err
	}
	if err := placeFile(certFile, certificate); err != nil {
		return errors.Join(err, os.Remove(keyFile))
	}
	return nil
}

func placeFile(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return WriteWhole(path, func(file *os.File) error {
		_, err := file.Write(content)
		return err
	})
}
