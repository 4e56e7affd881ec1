// Package pvesim is a stateful simulator of a Proxmox VE 9 cluster that is as awkward as the real one.
//
// A fresh cluster has the nodes n1 and n2, the storages lvm (local, block) and nfs (shared, file),
// the user root@pam with the password "secret", and the token root@pam!ci with the secret "secret".
//
//	sim := pvesim.Start(t)
//	sim.AddVM(pvesim.Seed{ID: 100, Status: pvesim.Running, Config: pvesim.Config{"name": "web", "scsi0": "lvm:8"}})
//	task := harness.Task{Module: "proxmox_kvm", Args: sim.Login()}.With(harness.Args{"vmid": 100, "state": "stopped"})
//	harness.Converges(t, task, sim.State)
//
// Tests call the functions in seed.go to set up a cluster, those in inspect.go to look at it, and those in fault.go and
// crash.go to inject failures.
package pvesim

import (
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"sync"
	"time"
)

// The credentials of a fresh cluster.
const (
	RootUser = "root@pam"
	TokenID  = "ci"
	Secret   = "secret" // the password and the token's secret
)

// apiNode is the node that takes the requests.
const apiNode = "n1"

// Settings are the simulator's timings and switches. Tune changes them at any time.
type Settings struct {
	// TaskDuration is how long the work of a task takes.
	TaskDuration time.Duration
	// ListLag is the time between the samples that give /cluster/resources its names, states and
	// template flags: 10 s on a real cluster. With time.Hour, only Sample refreshes the list.
	ListLag time.Duration
	// HADelay is how long the HA manager takes to act after its task has said OK.
	HADelay time.Duration
	// AuthDelay holds back every 401: 3 s on a real cluster.
	AuthDelay time.Duration
	// FileLockTimeout is how long a guest's file lock is awaited.
	FileLockTimeout time.Duration
	// OldErrors leaves the message out of error bodies, as before PVE 8.3. Only the reason phrase has it.
	OldErrors bool
	// TagsAsTyped makes a create store tags without sorting them, as before qemu-server 9.1.17.
	TagsAsTyped bool
	// OldCloneLog leaves the new id out of a clone's log, as older servers do.
	OldCloneLog bool
	// NoQuorum refuses every write.
	NoQuorum bool
}

// Defaults are quick, and keep the cluster list fresh so that tests are repeatable.
func Defaults() Settings {
	return Settings{TaskDuration: 10 * time.Millisecond, HADelay: 100 * time.Millisecond, FileLockTimeout: 10 * time.Second}
}

// Server is a running cluster. Its methods may be called at any time from any goroutine.
type Server struct {
	URL    string // https://HOST:PORT, without /api2/json
	Host   string
	Port   int
	CA     []byte // PEM
	CAFile string // set by Start
	// Certificate is what the server presents, for a proxy that stands in for it.
	Certificate tls.Certificate

	http    *http.Server
	schema  *Schema
	fatalf  func(format string, args ...any)
	closed  chan struct{}
	workers sync.WaitGroup

	// mu guards all that follows. Handlers and tasks hold it except while they pause.
	mu         sync.Mutex
	settings   Settings
	nodeIsUp   map[string]bool
	storages   map[string]Storage
	volumes    map[volumeKey]*Volume
	guests     map[int]*guest
	pools      map[string]Pool
	web        map[string]string
	dumping    map[string]bool
	backupJobs map[string][]int
	accounts   map[string]Account
	tickets    map[string]ticket
	tasks      []*task
	busy       int
	fileLocks  map[int]int
	samples    map[int]sample
	sampledAt  time.Time
	serial     int
	faults     []*Fault
	taskFaults []*TaskFault
	heldTasks  map[string]int
	requests   []*Request
	violations []string
	tolerated  []string
}

// Listen serves a fresh cluster on address. The schema may be nil. Tests use Start instead.
func Listen(address string, settings Settings, schema *Schema) (*Server, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	bound := listener.Addr().(*net.TCPAddr)
	s := newCluster(settings)
	s.URL, s.Host, s.Port, s.schema = "https://"+bound.String(), bound.IP.String(), bound.Port, schema
	if s.Certificate, s.CA, err = newCertificate(bound.IP); err != nil {
		listener.Close()
		return nil, err
	}
	s.http = &http.Server{Handler: http.HandlerFunc(s.serve), ErrorLog: log.New(io.Discard, "", 0)}
	secured := tls.NewListener(listener, &tls.Config{Certificates: []tls.Certificate{s.Certificate}})
	s.workers.Go(func() { _ = s.http.Serve(secured) })
	return s, nil
}

func newCluster(settings Settings) *Server {
	return &Server{
		fatalf:   log.Panicf,
		closed:   make(chan struct{}),
		settings: settings,
		nodeIsUp: map[string]bool{"n1": true, "n2": true},
		storages: map[string]Storage{"lvm": {Name: "lvm"}, "nfs": {Name: "nfs", Shared: true, File: true}},
		accounts: map[string]Account{
			RootUser:                 {Name: RootUser, Secret: Secret},
			RootUser + "!" + TokenID: {Name: RootUser + "!" + TokenID, Secret: Secret},
		},
		volumes: map[volumeKey]*Volume{}, guests: map[int]*guest{}, pools: map[string]Pool{},
		web: map[string]string{}, dumping: map[string]bool{},
		tickets: map[string]ticket{}, fileLocks: map[int]int{}, samples: map[int]sample{},
		heldTasks: map[string]int{}, backupJobs: map[string][]int{}, sampledAt: time.Now(),
	}
}

// Close stops the server and its tasks.
func (s *Server) Close() {
	unlock := s.enter()
	if !s.isClosed() {
		close(s.closed)
	}
	unlock()
	s.http.Close()
	s.workers.Wait()
}

// Tune changes the settings.
func (s *Server) Tune(change func(*Settings)) {
	defer s.enter()()
	// The list must not fall back to a sample from before the lag was set.
	if s.settings.ListLag == 0 {
		s.sampleGuests()
	}
	change(&s.settings)
}

// enter takes the cluster's lock and returns the function that releases it.
func (s *Server) enter() func() {
	s.mu.Lock()
	// Nothing changes while the lock is free, so a sample that is due can be taken late.
	if lag := s.settings.ListLag; lag > 0 && time.Since(s.sampledAt) >= lag {
		s.sampleGuests()
	}
	return s.mu.Unlock
}

// pause lets the rest of the cluster go on for a while.
func (s *Server) pause(d time.Duration) {
	s.mu.Unlock()
	select {
	case <-time.After(d):
	case <-s.closed:
	}
	s.enter()
}

// await pauses until done holds, and reports whether that was in time.
func (s *Server) await(limit time.Duration, done func() bool) bool {
	for start := time.Now(); !done(); s.pause(3 * time.Millisecond) {
		if time.Since(start) >= limit || s.isClosed() {
			return false
		}
	}
	return true
}

// background runs work under the cluster's lock, once the caller has let go of it.
func (s *Server) background(work func()) {
	if s.isClosed() {
		return
	}
	s.busy++
	s.workers.Go(func() {
		defer s.enter()()
		defer func() { s.busy-- }()
		work()
	})
}

func (s *Server) isClosed() bool {
	select {
	case <-s.closed:
		return true
	default:
		return false
	}
}

func (s *Server) nextSerial() int {
	s.serial++
	return s.serial
}
