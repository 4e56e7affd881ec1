package libvirt_test

import (
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt/seed"
	"github.com/brisk-virt/brisk.virt/tests/faults"
	"github.com/brisk-virt/brisk.virt/tests/harness"
)

func storageScenarios(t *testing.T, add, addAlone addScenario) {
	add(faults.Scenario{Module: "virt_pool", Name: "create", Race: true}, func(s site) faults.Case {
		p := s.pool()
		return faults.Case{Task: p.want(args{"state": "active", "autostart": true, "xml": dirPool(p.dir)}), State: p.anonymousState}
	})
	addAlone(faults.Scenario{Module: "virt_pool", Name: "delete"}, func(s site) faults.Case {
		p := s.pool().started()
		p.put("disk")
		return faults.Case{Task: p.want(args{"state": "deleted"}), State: p.anonymousState}
	})
	image := write(t, filepath.Join(t.TempDir(), "image"), noise(600*1024))
	add(faults.Scenario{Module: "virt_volume", Name: "upload", Quick: true, Race: true}, func(s site) faults.Case {
		p := s.pool().started()
		return faults.Case{Task: p.present("disk", args{"upload": image}), State: p.content}
	})
	add(faults.Scenario{Module: "virt_volume", Name: "clone"}, func(s site) faults.Case {
		p := s.pool().started()
		p.put("source")
		return faults.Case{Task: p.present("disk", args{"clone_source": "source", "capacity": "1M"}), State: p.content}
	})
	add(faults.Scenario{Module: "virt_volume", Name: "rewrite a seed"}, func(s site) faults.Case {
		p := s.pool().started()
		p.seedTask("old").Start(s.t).Result(s.t)
		return faults.Case{Task: p.seedTask("new"), State: p.seedState}
	})
}

func (p pool) anonymousState() any {
	return []any{uuid.ReplaceAllString(strings.NewReplacer(p.name, "", p.dir, "").Replace(p.definition()), ""), p.files()}
}

func (p pool) seedTask(text string) harness.Task {
	return p.present("seed", args{"cloudinit_config": args{"USERDATA": text}})
}

// seedState leaves out the time of making, which is in the image.
func (p pool) seedState() any {
	image, _ := os.ReadFile(p.path("seed"))
	files, _ := seed.Read(image)
	return []any{slices.Sorted(maps.Keys(p.files())), files}
}

func TestRandomHistoryOfAPool(t *testing.T) {
	p := shared(t).pool()
	faults.History{
		Share: 3, State: p.state,
		Next: func(random *rand.Rand) (harness.Task, func()) {
			state, mode := faults.Pick(random, "active", "active", "inactive", "present", "absent", "deleted"), faults.Pick(random, "0700", "0755")
			if state == "active" && p.files() == nil {
				p.try("pool-build " + p.name) // an earlier task may have defined it without building it
			}
			xml := strings.Replace(dirPool(p.dir), "</target>", "<permissions><mode>"+mode+"</mode></permissions></target>", 1)
			return p.want(args{"state": state, "xml": xml}), func() {
				assert.Regexp(t, map[string]string{
					"active": "(?s)active=1.*" + mode, "inactive": "(?s)active=0.*" + mode, "present": mode, "absent": "^$", "deleted": "^$",
				}[state], p.definition())
			}
		},
		Disturb: func(random *rand.Rand) {
			p.try(faults.Pick(random, "pool-destroy ", "pool-start --build ", "pool-undefine ", "vol-create-as --name disk --capacity 1 --pool ") + p.name)
		},
	}.Play(t)
}

func TestRandomHistoryOfVolumes(t *testing.T) {
	p := shared(t).pool().started()
	source := p.put("source")
	faults.History{
		Share: 3, State: p.content,
		Next: func(random *rand.Rand) (harness.Task, func()) {
			name, size := faults.Pick(random, "a", "b"), (1+random.IntN(3))*mib
			switch random.IntN(4) {
			case 0:
				return p.volume(name, args{"state": "absent"}), func() { assert.NoFileExists(t, p.path(name)) }
			case 1:
				text := faults.Pick(random, "one", "two")
				return p.seedTask(text), func() { assert.Equal(t, text, seedFile(t, p.path("seed"), "user-data")) }
			}
			origin := faults.Pick(random, args{}, args{"upload": source}, args{"clone_source": "source"}, args{"backing_volume": "source"})
			return p.present(name, origin).With(args{"capacity": size}), func() {
				assert.GreaterOrEqual(t, imageAt(t, p.path(name)).Size, size)
				assert.NoFileExists(t, p.path(name+marker))
			}
		},
		Disturb: func(random *rand.Rand) {
			name := faults.Pick(random, "a", "b", "seed")
			p.try(faults.Pick(random, "vol-delete "+name, "vol-create-as --capacity 1 --name "+name+marker) + " --pool " + p.name)
		},
	}.Play(t)
}
