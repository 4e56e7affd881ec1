package inside_test

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/tests/lab"
)

// hangingUp stands before a server, and ends the chosen SFTP connections before their greeting, as a helper that exits does.
func (s site) hangingUp(chosen func(connection int32) bool) (url string) {
	socket := filepath.Join(lab.SharedDir(s.t, "relay"), "unix.socket")
	listener, err := net.Listen("unix", socket)
	require.NoError(s.t, err)
	s.t.Cleanup(func() { _ = listener.Close() })
	var connections atomic.Int32
	relay := func(client net.Conn) {
		defer func() { _ = client.Close() }()
		input := bufio.NewReader(client)
		request, err := http.ReadRequest(input)
		if err != nil {
			return
		} else if strings.HasSuffix(request.URL.Path, "/sftp") && chosen(connections.Add(1)) {
			_, _ = io.WriteString(client, "HTTP/1.1 101 Switching Protocols\r\nUpgrade: sftp\r\n\r\n")
			return
		}
		if server, err := net.Dial("unix", s.Socket); err == nil {
			_ = request.Write(server)
			go func() { _, _ = io.Copy(server, input); _ = server.Close() }()
			_, _ = io.Copy(client, server)
		}
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go relay(client)
		}
	}()
	return "unix:" + socket
}

func TestFileSurvivesAHelperThatIsJustExiting(t *testing.T) {
	t.Parallel()
	g := anySite(t).running()
	write := g.task("file", args{"dest": "/mnt/it", "content": "new", "mode": "4755"})
	write.With(args{"url": g.hangingUp(func(int32) bool { return true })}).Fails(t, "the connection to the instance's files closed")
	assert.Empty(t, g.sh("ls -A /mnt"))

	assert.True(t, write.With(args{"url": g.hangingUp(func(connection int32) bool { return connection%2 == 1 })}).OK(t).Changed())
	assert.Equal(t, "4755 new", g.sh(`printf '%s %s' "$(stat -c %a /mnt/it)" "$(cat /mnt/it)"`))
}
