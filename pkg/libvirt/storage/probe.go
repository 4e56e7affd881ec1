package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"math/rand/v2"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/beevik/etree"
	golibvirt "github.com/digitalocean/go-libvirt"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt"
	"github.com/brisk-virt/brisk.virt/pkg/libvirt/xmldef"
)

// A probe is a transient pool that makes the daemon read a folder's current contents. Unlike a refresh, it cannot stop a
// real pool. It also works while a pool has jobs, while it is stopped, and for a folder outside any pool.
const (
	probePrefix = "brisk-probe-"
	// probeName holds the host, the process, the time and a random number. They show whether a probe is a leftover or in
	// use.
	probeName     = probePrefix + "%08x-%d-%d-%d"
	probeLifetime = time.Hour
)

type probe struct {
	golibvirt.StoragePool
	dots string
}

// errNoProbe means that the folder may be sound, but that this connection may not or cannot probe it.
var errNoProbe = errors.New("libvirt does not let this connection read the folder")

// FolderError is the daemon's reason for not reading a folder. A refresh of a pool there would fail too.
type FolderError struct{ message string }

func (e *FolderError) Error() string { return e.message }

// IsProbe tells whether a pool is one with which some task is reading a folder.
func IsProbe(pool golibvirt.StoragePool) bool {
	_, _, _, ok := parseProbe(pool.Name)
	return ok
}

func parseProbe(name string) (host uint32, pid int, made int64, ok bool) {
	var nonce uint32
	_, err := fmt.Sscanf(name, probeName, &host, &pid, &made, &nonce)
	// Sscanf overlooks what follows the last number.
	return host, pid, made, err == nil && name == fmt.Sprintf(probeName, host, pid, made, nonce)
}

// thisHost identifies the host, boot and PID namespace. A process id can only be checked within the same one.
var thisHost = sync.OnceValue(func() uint32 {
	name, _ := os.Hostname()
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	namespace, _ := os.Readlink("/proc/self/ns/pid")
	return crc32.ChecksumIEEE([]byte(name + string(boot) + namespace))
})

// sweepProbes removes the probes of tasks that were killed or cut off.
func sweepProbes(rpc *libvirt.RPC) error {
	pools, _, err := rpc.ConnectListAllStoragePools(1, golibvirt.ConnectListStoragePoolsTransient)
	for _, pool := range pools {
		host, pid, made, ok := parseProbe(pool.Name)
		orphaned := ok && host == thisHost() && errors.Is(syscall.Kill(pid, 0), syscall.ESRCH)
		if orphaned || ok && time.Since(time.Unix(made, 0)) > probeLifetime {
			_ = rpc.StoragePoolDestroy(pool) // another task may be faster, or this one may lack the right
		}
	}
	if libvirt.IsUnsupported(err) {
		return nil
	}
	return err
}

// withProbe opens a probe of a folder, calls use, and removes the probe. Its volumes' paths have "/." repeated after the
// folder. Its own errors are errNoProbe, a *FolderError, or a failure of the connection.
func withProbe(ctx context.Context, client *libvirt.Client, folder string, use func(context.Context, probe) error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	// A cancellation would close the connection before the probe is removed.
	ctx = context.WithoutCancel(ctx)
	opened, err := openProbe(ctx, client, folder)
	if err != nil {
		return err
	}
	err = use(ctx, opened)
	closed := client.Read(ctx, func(rpc *libvirt.RPC) error { return rpc.StoragePoolDestroy(opened.StoragePool) })
	if libvirt.IsNotFound(closed) {
		// This must be an error, because the probe's volumes would have looked like deleted files.
		return fmt.Errorf("another program removed the pool %s while it was reading %s; run the task again", opened.Name, folder)
	}
	return cmp.Or(err, closed)
}

// scan reads the named files of a folder, or else all of them, as volumes that belong to no pool.
func scan(ctx context.Context, client *libvirt.Client, folder string, names ...string) (volumes []*Volume, err error) {
	err = withProbe(ctx, client, folder, func(ctx context.Context, opened probe) error {
		err := client.Read(ctx, func(rpc *libvirt.RPC) (err error) {
			volumes, _, err = readVolumes(rpc, opened.StoragePool, names)
			return err
		})
		for _, volume := range volumes {
			if err == nil && volume.Format == "qcow2" {
				err = volume.readHeader(ctx, client)
			}
			for _, text := range []*string{&volume.XML, &volume.Key, &volume.Path, &volume.Backing, &volume.DataFile} {
				*text = strings.ReplaceAll(*text, opened.dots+"/", "/")
			}
			volume.Pool = ""
		}
		return err
	})
	return volumes, err
}

// readFiles reads files anywhere, with one probe for each folder. It also returns why some folders could not be read.
func readFiles(ctx context.Context, client *libvirt.Client, files []string) (images map[string]*Volume, causes map[string]string, err error) {
	wanted := map[string][]string{}
	for _, file := range files {
		if folder, name := path.Split(file); !slices.Contains(wanted[folder], name) {
			wanted[folder] = append(wanted[folder], name)
		}
	}
	images, causes = map[string]*Volume{}, map[string]string{}
	for _, folder := range slices.Sorted(maps.Keys(wanted)) {
		found, err := scan(ctx, client, folder, wanted[folder]...)
		if errors.Is(err, errNoProbe) || errors.As(err, new(*FolderError)) {
			causes[folder] = err.Error()
		} else if err != nil {
			return nil, nil, err
		}
		for _, image := range found {
			images[path.Clean(image.Path)] = image
		}
	}
	return images, causes, nil
}

// ReadFile reads a file in or outside a pool. It returns nil if there is none, or if the daemon cannot tell.
func ReadFile(ctx context.Context, client *libvirt.Client, file string) (*Volume, error) {
	images, _, err := readFiles(ctx, client, []string{file})
	return images[path.Clean(file)], err
}

// holdsDevices keeps probes away from folders such as /dev, where opening a file can arm a watchdog or rewind a tape.
func holdsDevices(folder string) bool {
	harmless, _ := path.Match(interfaceQueues, folder)
	folder = path.Clean(folder) + "/"
	return !harmless && !strings.HasPrefix(folder, "/dev/shm/") &&
		slices.ContainsFunc([]string{"/dev/", "/proc/", "/sys/"}, func(top string) bool { return strings.HasPrefix(folder, top) })
}

// openProbe appends "/." to the folder a random number of times, because libvirt allows only one pool for each spelling of a
// path.
func openProbe(ctx context.Context, client *libvirt.Client, folder string) (opened probe, err error) {
	if !path.IsAbs(folder) || holdsDevices(folder) {
		return opened, errNoProbe
	}
	definition := etree.NewElement("pool")
	definition.CreateAttr("type", "dir")
	const tries, mostDots = 8, 100
	for range tries {
		nonce := rand.Uint32() //nolint:gosec // not a secret
		opened.dots = strings.Repeat("/.", 2+int(nonce%mostDots))
		xmldef.Ensure(definition, "name").SetText(fmt.Sprintf(probeName, thisHost(), os.Getpid(), time.Now().Unix(), nonce))
		xmldef.Ensure(definition, "target", "path").SetText(strings.TrimRight(folder, "/") + opened.dots)
		err = client.Read(ctx, func(rpc *libvirt.RPC) (err error) {
			opened.StoragePool, err = rpc.StoragePoolCreateXML(xmldef.Format(definition), 0)
			return err
		})
		// The spelling may be taken, or a file may have been half written or removed during the scan.
		if !libvirt.HasCode(err, golibvirt.ErrOperationFailed, golibvirt.ErrNoStorageVol) {
			break
		}
	}
	if libvirt.IsUnsupported(err) || libvirt.HasCode(err, golibvirt.ErrOperationFailed, golibvirt.ErrOperationDenied, golibvirt.ErrAccessDenied) {
		return opened, errNoProbe
	} else if errors.As(err, new(golibvirt.Error)) {
		return opened, &FolderError{strings.ReplaceAll(err.Error(), opened.dots, "")}
	}
	return opened, err
}
