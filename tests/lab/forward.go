package lab

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"runtime"
	"sync"

	"golang.org/x/sys/unix"
)

// Expose picks a free address on the host's loopback and forwards it to the same address inside,
// for the caller to have a daemon listen on. It lasts as long as t.
func (n *Namespace) Expose(t T) (address string) {
	t.Helper()
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	check(t, err)
	n.forward(t, listener)
	return listener.Addr().String()
}

// Link makes an address that was exposed by the other namespace reachable inside n too.
func (n *Namespace) Link(t T, other *Namespace, address string) {
	t.Helper()
	listener, err := inNetwork(n, func() (net.Listener, error) { return net.Listen("tcp4", address) })
	check(t, err)
	other.forward(t, listener)
}

func (n *Namespace) forward(t T, listener net.Listener) {
	serve(t, listener, func(client *net.TCPConn) {
		server, err := inNetwork(n, func() (net.Conn, error) { return net.Dial("tcp4", listener.Addr().String()) })
		if err != nil {
			return // the client sees its connection closed
		}
		var both sync.WaitGroup
		both.Go(func() { relay(client, server.(*net.TCPConn)) })
		relay(server.(*net.TCPConn), client)
		both.Wait()
		_ = server.Close()
	})
}

func relay(to, from *net.TCPConn) {
	_, _ = io.Copy(to, from)
	_ = to.CloseWrite()
}

// serve hands each connection to handle, and hangs up on all of them when t ends.
func serve(t T, listener net.Listener, handle func(*net.TCPConn)) {
	ended := make(chan struct{})
	t.Cleanup(func() {
		_ = listener.Close()
		close(ended)
	})
	go func() {
		for {
			accepted, err := listener.Accept()
			if err != nil {
				return
			}
			conn, handled := accepted.(*net.TCPConn), make(chan struct{})
			go func() {
				defer close(handled)
				handle(conn)
			}()
			go func() {
				select {
				case <-handled:
				case <-ended:
					// Unlike Close, these reach a child process that shares the socket.
					_, _ = conn.CloseRead(), conn.CloseWrite()
					<-handled
				}
				_ = conn.Close()
			}()
		}
	}()
}

// inNetwork calls open on a thread that is in n's network. A socket stays where it was opened.
func inNetwork[S any](n *Namespace, open func() (S, error)) (socket S, err error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	host, hostErr := os.Open("/proc/thread-self/ns/net")
	inside, insideErr := os.Open(fmt.Sprintf("/proc/%d/ns/net", n.holder.Process.Pid))
	defer func() { _, _ = host.Close(), inside.Close() }()
	if err := errors.Join(hostErr, insideErr); err != nil {
		return socket, err
	}
	if err := unix.Setns(int(inside.Fd()), unix.CLONE_NEWNET); err != nil {
		return socket, err
	}
	socket, err = open()
	if err := unix.Setns(int(host.Fd()), unix.CLONE_NEWNET); err != nil {
		panic(fmt.Sprint("lab: a thread cannot return to the host's network: ", err))
	}
	return socket, err
}
