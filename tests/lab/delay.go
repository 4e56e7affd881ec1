package lab

import (
	"fmt"
	"net"
	"sync"
	"time"
)

// Distant returns the same host behind a proxy that adds roundTrip to every round trip. The delay is added above TCP, so it
// does not affect the TCP handshake or the speed of a long transfer.
func (h *SSHHost) Distant(t T, roundTrip time.Duration) *SSHHost {
	t.Helper()
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	check(t, err)
	serve(t, listener, func(client *net.TCPConn) {
		server, err := net.Dial("tcp4", fmt.Sprint("127.0.0.1:", h.Port))
		if err != nil {
			return // the client sees its connection closed
		}
		var both sync.WaitGroup
		both.Go(func() { relayLate(client, server.(*net.TCPConn), roundTrip/2) })
		relayLate(server.(*net.TCPConn), client, roundTrip/2)
		both.Wait()
		_ = server.Close()
	})
	distant := *h
	distant.Port = listener.Addr().(*net.TCPAddr).Port
	return &distant
}

func relayLate(to, from *net.TCPConn, delay time.Duration) {
	type chunk struct {
		data []byte
		due  time.Time
	}
	underWay := make(chan chunk, 1024)
	go func() {
		defer close(underWay)
		for {
			data := make([]byte, 32<<10)
			size, err := from.Read(data)
			if err != nil {
				return
			}
			underWay <- chunk{data[:size], time.Now().Add(delay)}
		}
	}()
	for next := range underWay {
		time.Sleep(time.Until(next.due))
		_, _ = to.Write(next.data) // the other direction notices a lost connection
	}
	_ = to.CloseWrite()
}
