package lab

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
)

// ImageServer is a source of images on a daemon's own 127.0.0.1.
type ImageServer struct {
	URL string
	// Certificate is self-signed, and in PEM.
	Certificate string
}

func (s *Server) serveInside(t T, handler http.Handler) (*httptest.Server, ImageServer) {
	t.Helper()
	listener, err := inNetwork(s.Namespace, func() (net.Listener, error) { return net.Listen("tcp4", "127.0.0.1:0") })
	check(t, err)
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: handler, ReadHeaderTimeout: patience}}
	server.StartTLS()
	t.Cleanup(server.Close)
	return server, ImageServer{server.URL, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))}
}

// Simplestreams serves the busybox image under the alias busybox/1, in the layout of the public image servers.
func (s *Server) Simplestreams(t T) (server ImageServer, fingerprint string) {
	t.Helper()
	tarball, err := os.ReadFile(BusyboxImage(t))
	check(t, err)
	tarball = append(tarball, make([]byte, 1024)...) // another fingerprint than that of the image which the daemon has
	fingerprint = fmt.Sprintf("%x", sha256.Sum256(tarball))
	product, kind := "busybox:1:"+runtime.GOARCH+":default", s.Kind+"_combined.tar.gz"
	files := map[string]any{
		"/streams/v1/index.json": object{"format": "index:1.0", "index": object{"images": object{
			"datatype": "image-downloads", "format": "products:1.0", "path": "streams/v1/images.json", "products": []string{product},
		}}},
		"/streams/v1/images.json": object{"format": "products:1.0", "datatype": "image-downloads", "content_id": "images", "products": object{product: object{
			"aliases": "busybox/1", "arch": runtime.GOARCH, "os": "Busybox", "release": "1", "release_title": "1", "variant": "default",
			"versions": object{"20240101_00:00": object{"items": object{kind: object{
				"ftype": kind, "path": "images/busybox.tar", "sha256": fingerprint, "size": len(tarball),
			}}}},
		}}},
	}
	_, server = s.serveInside(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/images/busybox.tar":
			_, _ = w.Write(tarball)
		case files[r.URL.Path] != nil:
			_ = json.NewEncoder(w).Encode(files[r.URL.Path])
		default:
			http.NotFound(w, r)
		}
	}))
	return server, fingerprint
}

// pushBusybox runs in the namespace's folder, with the registry's address and the busybox image as its arguments.
const pushBusybox = `
mkdir -p "/etc/containers/certs.d/$1"; cp registry.crt "/etc/containers/certs.d/$1/ca.crt"
umoci init --layout oci; umoci new --image oci:1; umoci unpack --image oci:1 bundle
tar -x -f "$2" -C bundle rootfs
umoci repack --image oci:1 bundle
umoci config --image oci:1 --config.env GREETING=hello --config.cmd /bin/sleep --config.cmd 3600
skopeo copy --quiet oci:oci:1 "docker://$1/busybox:1"`

// OCIRegistry starts a real registry with the image busybox:1, which the daemon trusts. The server must be the newest Incus.
func (s *Server) OCIRegistry(t T) (url string) {
	t.Helper()
	// This server only lends its address and its certificate.
	lender, lent := s.serveInside(t, nil)
	lender.Close()
	address, dir := lender.Listener.Addr().String(), s.Namespace.Dir
	writeKeyPair(t, filepath.Join(dir, "registry"), lent.Certificate, lender.TLS.Certificates[0])
	config := fmt.Sprintf("version: 0.1\nstorage: {filesystem: {rootdirectory: %[1]s/registry}}\n"+
		"http: {addr: %[2]q, tls: {certificate: %[1]s/registry.crt, key: %[1]s/registry.key}}\n", dir, address)
	check(t, os.WriteFile(filepath.Join(dir, "registry.yml"), []byte(config), 0o600))
	s.Namespace.Start(t, filepath.Join(dir, "registry.log"), nil, "docker-registry", "serve", filepath.Join(dir, "registry.yml")).Await(t, func() error {
		conn, err := inNetwork(s.Namespace, func() (net.Conn, error) { return net.Dial("tcp4", address) })
		if err == nil {
			err = conn.Close()
		}
		return err
	})
	s.Namespace.Run(t, "/bin/sh", "-ec", "cd "+quote(dir)+pushBusybox, "sh", address, BusyboxImage(t))
	return lent.URL
}

func writeKeyPair(t T, stem, certificate string, pair tls.Certificate) {
	t.Helper()
	key, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	check(t, err)
	check(t, os.WriteFile(stem+".crt", []byte(certificate), 0o600))
	check(t, os.WriteFile(stem+".key", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
}
