package libvirt

import (
	"bytes"
	"encoding/binary"
	"net"
	"strings"
	"testing"

	golibvirt "github.com/digitalocean/go-libvirt"
	"github.com/digitalocean/go-libvirt/socket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestParseURI(t *testing.T) {
	for uri, want := range map[string]string{
		"qemu:///system":                             "unix localhost  qemu:///system",
		"qemu://host/system":                         "tls host  qemu:///system",
		"qemu+ssh://me@[::1]:2222/session?no_tty=1":  "ssh ::1 2222 qemu:///session",
		"test+tcp://host/default?a=b&Socket=/x;c=d":  "tcp host  test:///default?a=b&c=d",
		"remote+tls://host/?name=lxc%3A%2F%2F%2Fa+b": "tls host  lxc:///a+b",
	} {
		a, err := parseURI(uri)
		require.NoError(t, err, uri)
		assert.Equal(t, want, strings.Join([]string{a.transport, a.host, a.port, a.name}, " "))
	}
}

func TestHostIsNeverAnOptionOfSSH(t *testing.T) {
	a, err := parseURI("qemu+ssh://-v/system")
	require.NoError(t, err)
	arguments := a.sshArguments()
	assert.Equal(t, []string{"--", "-v"}, arguments[len(arguments)-3:len(arguments)-1])
}

func FuzzParseURI(f *testing.F) {
	f.Add("qemu+ssh://me@host:22/system?socket=/a&no_verify=1", "uri_aliases = [\"a=b\"] # c")
	f.Fuzz(func(t *testing.T, uri, config string) {
		if a, err := parseURI(applyClientConfig(uri, config)); err == nil {
			require.Contains(t, []string{"unix", "ssh", "tcp", "tls"}, a.transport)
			require.NotEmpty(t, a.host)
		}
	})
}

// scriptedDaemon answers each packet that it gets with the next list of packets: a kind, a status and a payload.
func scriptedDaemon(t *testing.T, answers ...[]scripted) *Client {
	ours, theirs := net.Pipe()
	client := &Client{timeout: 1 << 40, wire: newWire(ours)}
	t.Cleanup(client.Close)
	go func() { _, _ = client.wire.Read(make([]byte, 1)) }() // in place of go-libvirt's reader
	go func() {
		for _, answer := range answers {
			call, err := readPacket(theirs)
			if err != nil {
				return
			}
			for _, each := range answer {
				head := bytes.Clone(call[:headerSize])
				for at, word := range map[int]uint32{0: uint32(headerSize + len(each.payload)), 16: each.kind, 24: each.status} { //nolint:gosec // short
					binary.BigEndian.PutUint32(head[at:], word)
				}
				_, _ = theirs.Write(append(head, each.payload...))
			}
		}
	}()
	return client
}

type scripted struct {
	kind, status uint32
	payload      string
}

func TestDownloadTakesTheReplyAtAnyPoint(t *testing.T) {
	reply, end := scripted{socket.Reply, socket.StatusOK, ""}, scripted{socket.Stream, socket.StatusContinue, ""}
	a, b := scripted{socket.Stream, socket.StatusContinue, "a"}, scripted{socket.Stream, socket.StatusContinue, "b"}
	for _, order := range [][]scripted{{reply, a, b, end}, {a, reply, b, end}, {a, b, reply, end}, {a, b, end, reply}} {
		client := scriptedDaemon(t, order, []scripted{end, {socket.Stream, socket.StatusOK, ""}})
		var content strings.Builder
		require.NoError(t, client.Download(t.Context(), golibvirt.StorageVol{}, &content, 2))
		assert.Equal(t, "ab", content.String())
	}
}

func TestABlankHostOrSocketIsNotTakenForThisHost(t *testing.T) {
	for _, uri := range []string{"qemu+ssh:///system", "qemu+ssh://root@/system", "qemu+tls://:16514/system", "qemu:///system?socket="} {
		_, err := parseURI(uri)
		assert.ErrorContains(t, err, "is blank", uri)
	}
}
