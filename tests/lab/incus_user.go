package lab

import (
	"os"
	"path/filepath"
)

// ServeUsers starts Incus's per-user socket, and opens it to every user.
func (s *Server) ServeUsers(t T) {
	t.Helper()
	program := filepath.Join(filepath.Dir(s.daemonPath()), "incus-user")
	Need(t, exists(program), "incus-user")
	process := s.Namespace.Start(t, filepath.Join(s.Namespace.Dir, "user.log"), s.Env(), program)
	process.Await(t, func() error {
		socket := s.Socket + ".user"
		if err := os.Chmod(socket, 0o666); err != nil { //nolint:gosec // the point of this socket
			return err
		}
		// incus-user sets the socket's mode before it serves. Once it answers, it will not undo the next chmod.
		response, err := unixClient(socket).Get("http://unix.socket/1.0")
		if err != nil {
			return err
		}
		_ = response.Body.Close()
		return os.Chmod(socket, 0o666) //nolint:gosec // as above
	})
}
