package pvesim

import (
	"os"
	"path/filepath"
	"sync"

	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/tests/lab"
)

const schemaLeftOut = "the check against Proxmox's API schema (PVE_API_SCHEMA names no file)"

var sharedSchema = sync.OnceValues(func() (*Schema, error) {
	if path := os.Getenv("PVE_API_SCHEMA"); path != "" {
		return LoadSchema(path)
	}
	return nil, lab.NoteLeftOut(schemaLeftOut)
})

// Start serves a fresh cluster on loopback until the test ends; that takes about a millisecond.
// If PVE_API_SCHEMA names the API schema, a request or reply that violates it fails the test.
func Start(t lab.T, tune ...func(*Settings)) *Server {
	t.Helper()
	schema, err := sharedSchema()
	require.NoError(t, err)
	if schema == nil {
		t.Logf("left out: %s", schemaLeftOut)
	}
	settings := Defaults()
	for _, change := range tune {
		change(&settings)
	}
	s, err := Listen("127.0.0.1:0", settings, schema)
	require.NoError(t, err)
	t.Cleanup(func() {
		s.Close()
		for _, violation := range s.Violations() {
			t.Errorf("pvesim: %s", violation)
		}
	})
	s.fatalf, s.CAFile = t.Fatalf, filepath.Join(t.TempDir(), "pve-root-ca.pem")
	require.NoError(t, os.WriteFile(s.CAFile, s.CA, 0o644))
	return s
}

// Login returns the connection options of a task that uses root's token.
func (s *Server) Login() map[string]any {
	return map[string]any{
		"api_host": s.Host, "api_port": s.Port, "ca_path": s.CAFile,
		"api_user": RootUser, "api_token_id": TokenID, "api_token_secret": Secret,
	}
}

// PasswordLogin returns the connection options of a task that logs in as root.
func (s *Server) PasswordLogin() map[string]any {
	return map[string]any{
		"api_host": s.Host, "api_port": s.Port, "ca_path": s.CAFile, "api_user": RootUser, "api_password": Secret,
	}
}
