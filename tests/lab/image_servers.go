package lab

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
)

// ImageServer is a source of images on a daemon's own 127.0.0.1, and under the same address on the host's.
type ImageServer struct {
	URL string
	// Certificate is self-signed, and in PEM.
	Certificate string
	// NewBuild puts a newer image under the alias of a simplestreams server, and returns its fingerprint.
	NewBuild func() string
	// Requests counts what a simplestreams server has been asked.
	Requests *atomic.Int64
}

func (s *Server) serveInside(t T, handler http.Handler) (*httptest.Server, ImageServer) {
	t.Helper()
	address := s.Namespace.Expose(t)
	listener, err := inNetwork(s.Namespace, func() (net.Listener, error) { return net.Listen("tcp4", address) })
	check(t, err)
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: handler, ReadHeaderTimeout: patience}}
	server.Config.ErrorLog = log.New(io.Discard, "", 0) // the daemons try plain HTTP first
	server.StartTLS()
	t.Cleanup(server.Close)
	return server, ImageServer{URL: server.URL, Certificate: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))}
}

// Simplestreams serves the busybox image under the aliases busybox/1 and busybox/stable, in the layout of the public image servers.
func (s *Server) Simplestreams(t T) (server ImageServer, fingerprint string) {
	t.Helper()
	tarball, err := os.ReadFile(BusyboxImage(t))
	check(t, err)
	var mu sync.Mutex
	product, kind, versions := "busybox:1:"+runtime.GOARCH+":default", s.Kind+"_combined.tar.gz", object{}
	files := map[string]any{
		"/streams/v1/index.json": object{"format": "index:1.0", "index": object{"images": object{
			"datatype": "image-downloads", "format": "products:1.0", "path": "streams/v1/images.json", "products": []string{product},
		}}},
		"/streams/v1/images.json": object{"format": "products:1.0", "datatype": "image-downloads", "content_id": "images", "products": object{product: object{
			"aliases": "busybox/1,busybox/stable", "arch": runtime.GOARCH, "os": "Busybox", "release": "1", "release_title": "1", "variant": "default", "versions": versions,
		}}},
	}
	requests := new(atomic.Int64)
	_, server = s.serveInside(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		mu.Lock()
		defer mu.Unlock()
		switch file := files[r.URL.Path].(type) {
		case nil:
			http.NotFound(w, r)
		case []byte:
			_, _ = w.Write(file)
		default:
			_ = json.NewEncoder(w).Encode(file)
		}
	}))
	server.Requests, server.NewBuild = requests, func() string {
		mu.Lock()
		defer mu.Unlock()
		// The padding gives it a fingerprint that none of the daemon's images has.
		tarball = append(tarball, make([]byte, 1024)...)
		hash, day := fmt.Sprintf("%x", sha256.Sum256(tarball)), fmt.Sprintf("202401%02d_00:00", len(versions)+1)
		files["/images/"+hash] = tarball
		versions[day] = object{"items": object{kind: object{"ftype": kind, "path": "images/" + hash, "sha256": hash, "size": len(tarball)}}}
		// The daemon would otherwise use its cached listing for an hour.
		check(t, os.RemoveAll(filepath.Join(s.Dir, "cache", fmt.Sprintf("%x", sha256.Sum256([]byte(server.URL))))))
		return hash
	}
	return server, server.NewBuild()
}

// pushBusybox runs in the namespace's folder, with the registry's address, the busybox image, a tag and a version as its arguments.
const pushBusybox = `
mkdir -p "/etc/containers/certs.d/$1"; cp registry.crt "/etc/containers/certs.d/$1/ca.crt"
rm -rf oci bundle; umoci init --layout oci; umoci new --image oci:1; umoci unpack --image oci:1 bundle
tar -x -f "$2" -C bundle rootfs; echo "$4" >bundle/rootfs/version
umoci repack --image oci:1 bundle
umoci config --image oci:1 --config.env GREETING=hello --config.env "VERSION=$4" --config.env "ONLY_IN_$4=yes" \
	--config.cmd /bin/sh --config.cmd -c --config.cmd "echo 'started $4' >/started; exec sleep 3600"
skopeo copy --quiet oci:oci:1 "docker://$1/busybox:$3"`

// PushOCI builds busybox:TAG in the server's registry. The version shows in the files /version and /started, and in the variables VERSION and ONLY_IN_VERSION.
func (s *Server) PushOCI(t T, registry ImageServer, tag, version string) {
	t.Helper()
	s.Namespace.Run(t, "/bin/sh", "-ec", "cd "+quote(s.Namespace.Dir)+pushBusybox, "sh", strings.TrimPrefix(registry.URL, "https://"), BusyboxImage(t), tag, version)
}

// OCIRegistry starts a real registry with version 1 as busybox:1, which the daemon trusts. The server must be the newest Incus.
func (s *Server) OCIRegistry(t T) ImageServer {
	t.Helper()
	// This server is only started to get an address and a certificate for the registry.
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
	s.PushOCI(t, lent, "1", "1")
	return lent
}

func writeKeyPair(t T, stem, certificate string, pair tls.Certificate) {
	t.Helper()
	key, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	check(t, err)
	check(t, os.WriteFile(stem+".crt", []byte(certificate), 0o600))
	check(t, os.WriteFile(stem+".key", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
}
