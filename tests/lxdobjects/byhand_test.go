package lxdobjects_test

import (
	"bytes"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/tests/faults"
	"github.com/brisk-virt/brisk.virt/tests/harness"
	"github.com/brisk-virt/brisk.virt/tests/lab"
)

// byHand creates the object as the servers' own clients do.
func (o thing) byHand(fields args) {
	o.post(path.Dir(o.path), harness.Task{Args: args{"name": o.name}}.With(fields).Args)
}

// upload imports an image file without a module.
func (s site) upload(file, project string) {
	content, err := os.ReadFile(file)
	require.NoError(s.t, err)
	s.Query(s.t, "POST", "/1.0/images?project="+project, bytes.NewReader(content), nil)
}

// edit rewrites the object without a module.
func (o thing) edit(change func(object harness.Result)) {
	object := o.get(o.path)
	change(object)
	o.Query(o.t, "PUT", "/1.0/"+o.path, object, nil)
}

// sql edits the daemon's database, to leave it as a crash at a chosen moment would.
func (s site) sql(format string, values ...any) {
	s.Query(s.t, "POST", "/internal/sql", args{"database": "global", "query": fmt.Sprintf(format, values...)}, nil)
}

// folder is where a volume of the default pool and project keeps its files.
func (o thing) folder() string {
	return filepath.Join(o.Dir, "storage-pools/default/custom/default_"+o.name)
}

// poolInFolder creates a dir pool on a folder of its own.
func (s site) poolInFolder() (pool thing, folder string) {
	pool, folder = s.pool(), lab.SharedDir(s.t, "pool")
	pool.byHand(args{"driver": "dir", "config": args{"source": folder}})
	return pool, folder
}

// instanceOn creates an instance with a second disk.
func (s site) instanceOn(disk args) string {
	disk["type"], disk["path"] = "disk", "/mnt"
	return s.instance("default", args{"devices": args{"root": args{"type": "disk", "path": "/", "pool": "default"}, "data": disk}})
}

// plantSecret sets a key of the object's configuration, or of an image's properties.
func (o thing) plantSecret(key string) faults.Planted {
	secret, section := faults.KnownBytes(), "config"
	o.edit(func(object harness.Result) {
		if object["fingerprint"] != nil {
			section = "properties"
		}
		object[section].(args)[key] = secret
	})
	return faults.Planted{key + " of " + o.path: {Bytes: secret, Secret: true, Read: func() string { return fmt.Sprint(o.at(section, key)) }}}
}

func plantFile(t *testing.T, folder string) faults.Planted {
	file, content := filepath.Join(folder, "ledger.txt"), faults.KnownBytes()
	require.NoError(t, os.MkdirAll(folder, 0o755))
	require.NoError(t, os.WriteFile(file, []byte(content), 0o600))
	return faults.Planted{file: {Bytes: content, Read: func() string {
		found, _ := os.ReadFile(file) // A file that is gone reads as empty.
		return string(found)
	}}}
}

var bystanders struct {
	sync.Mutex
	byServer map[*lab.Server]faults.Planted
}

// bystanders are the bytes in a volume that no task names. Each server has one, which outlives the test that made it.
func (s site) bystanders() faults.Planted {
	bystanders.Lock()
	defer bystanders.Unlock()
	if planted := bystanders.byServer[s.Server]; planted != nil {
		return planted
	}
	volume, secret := thing{site: s, name: "bystander", path: "storage-pools/default/volumes/custom/bystander"}, faults.KnownBytes()
	volume.byHand(args{"config": args{"user.password": secret}})
	planted := plantFile(s.t, volume.folder()).With(faults.Planted{"the bystander's password": {Bytes: secret, Secret: true, Read: func() string {
		var found harness.Result
		_ = s.TryQuery("GET", "/1.0/"+volume.path, nil, &found) // A volume that is gone has no password.
		return fmt.Sprint(found.At("config", "user.password"))
	}}})
	if bystanders.byServer == nil {
		bystanders.byServer = map[*lab.Server]faults.Planted{}
	}
	bystanders.byServer[s.Server] = planted
	return planted
}
