package proxmox_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/brisk-virt/brisk.virt/tests/pvesim"
)

// withOldBackups gives VM 100 six backups that retention may destroy, and four that it must spare.
func (c cluster) withOldBackups() cluster {
	add := func(pattern, taken string, v pvesim.Volume) {
		at, err := time.ParseInLocation(time.DateTime, taken, pvesim.Zone)
		assert.NoError(c.t, err)
		v.ID, v.Time = "nfs:backup/"+fmt.Sprintf(pattern, at.Format("2006_01_02-15_04_05")), at.Unix()
		c.AddVolume(v)
	}
	// In UTC, the second would be of the same day as the third, and the fifth of the same year as the sixth.
	for _, taken := range []string{
		"2024-03-04 20:00:00", "2024-03-04 01:00:00", "2024-03-03 20:00:00", "2024-02-01 12:00:00", "2024-01-01 01:00:00", "2023-12-31 20:00:00",
	} {
		add("vzdump-qemu-100-%s.vma.zst", taken, pvesim.Volume{Of: 100})
	}
	add("vzdump-qemu-100-%s.vma", "2020-01-01 00:00:00", pvesim.Volume{Of: 100, Protected: true})
	add("vzdump-qemu-100-%s-before-upgrade.vma", "2020-01-02 00:00:00", pvesim.Volume{Of: 100})
	add("vzdump-lxc-100-%s.tar", "2020-01-03 00:00:00", pvesim.Volume{Of: 100})
	add("vzdump-qemu-101-%s.vma", "2020-01-04 00:00:00", pvesim.Volume{Of: 101})
	return c
}

func TestBackupListsWhatRetentionDestroys(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		options     args
		storageRule string
		denied      string
		lost        int
	}{
		"no rule":                   {},
		"the last three":            {options: args{"retention": "keep-last=3"}, lost: 4},
		"a protected new one":       {options: args{"retention": "keep-last=3", "protected": true}, lost: 3},
		"days":                      {options: args{"retention": " keep-daily=3, "}, lost: 4},
		"years":                     {options: args{"retention": "keep-yearly=5"}, lost: 4},
		"several periods":           {options: args{"retention": "keep-last=1,keep-weekly=2,keep-monthly=2"}, lost: 2},
		"the storage's rule":        {storageRule: "keep-last=1", lost: 6},
		"the task's rule over that": {options: args{"retention": "keep-all=1"}, storageRule: "keep-last=1"},
		"with max_age":              {options: args{"max_age": 60}, storageRule: "keep-hourly=2", lost: 5},
		"without the node's clock":  {storageRule: "keep-yearly=5", denied: "Sys.Audit", lost: 4},
		"of an unseen guest":        {storageRule: "keep-last=2", denied: "VM.Audit", lost: 5},
	} {
		t.Run(name, func(t *testing.T) {
			c := start(t, pvesim.Stopped).withOldBackups()
			c.AddStorage(pvesim.Storage{Name: "nfs", Shared: true, File: true, Retention: test.storageRule})
			task := c.backup(test.options)
			if test.denied != "" {
				task = c.lacking(task, test.denied)
			}
			c.listsLosses(task, test.lost)
		})
	}
}

func TestBackupIsMadeIfItsRetentionCannotBeRead(t *testing.T) {
	c := start(t, pvesim.Stopped)
	c.Inject(pvesim.Fault{Match: "/vzdump/defaults", Times: pvesim.Always, Status: http.StatusInternalServerError})
	assert.Contains(t, c.backup(nil).OK(t).Warnings(), "the diff lacks the older backups that node 'n1' may destroy")
	assert.Equal(t, []int{100}, c.backedUp())
}
