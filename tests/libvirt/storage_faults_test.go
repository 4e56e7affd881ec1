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
	"github.com/stretchr/testify/require"

	"github.com/brisk-virt/brisk.virt/pkg/libvirt/seed"
	"github.com/brisk-virt/brisk.virt/tests/faults"
	"github.com/brisk-virt/brisk.virt/tests/harness"
)

func storageScenarios(t *testing.T, add, addAlone addScenario) {
	poolScenarios(add, addAlone)
	volumeScenarios(t, add, addAlone)
}

func poolScenarios(add, addAlone addScenario) {
	add(faults.Scenario{Module: "virt_pool", Name: "create", Race: true, Crash: true}, func(s site) faults.Case {
		p := s.pool()
		return faults.Case{
			Task: p.want(args{"state": "active", "autostart": true, "xml": dirPool(p.dir)}), State: p.anonymousState, Planted: p.neighbour(),
			Meddlings: []faults.Meddling{
				{Name: "its folder already holds a disk", Do: func() faults.Planted {
					require.NoError(s.t, os.Mkdir(p.dir, 0o700))
					return p.wholeFile(p.copyIn("disk"))
				}},
				{Name: "virsh runs it as a transient pool", Do: func() faults.Planted {
					p.Virsh(s.t, "pool-create-as", p.name, "dir", "--target", p.dir, "--build")
					return p.wholeFile(p.put("disk"))
				}},
			},
		}
	})
	addAlone(faults.Scenario{Module: "virt_pool", Name: "delete", Crash: true}, func(s site) faults.Case {
		p := s.pool().started()
		own := p.put("disk")
		return faults.Case{
			Task: p.want(args{"state": "deleted"}), State: p.anonymousState, Planted: p.neighbour(),
			Meddlings: []faults.Meddling{
				{Name: "a link to a file outside is put in", Do: func() faults.Planted {
					outside := write(s.t, p.dir+".img", noise(512))
					require.NoError(s.t, os.Symlink(outside, p.path("link")))
					return p.wholeFile(outside)
				}},
				{Name: "a guest is defined on an overlay outside any pool", Refusal: "in use by guest", Do: func() faults.Planted {
					s.guest().defined(disk(s.layer(p.dir+".qcow2", own), "vda", ""))
					return p.wholeFile(own)
				}},
			},
		}
	})
}

func volumeScenarios(t *testing.T, add, addAlone addScenario) {
	image := write(t, filepath.Join(t.TempDir(), "image"), noise(600*1024))
	add(faults.Scenario{Module: "virt_volume", Name: "upload", Quick: true, Race: true, Crash: true}, func(s site) faults.Case {
		p := s.pool().started()
		return faults.Case{
			Task: p.present("disk", args{"upload": image}), State: p.content, Planted: p.wholeFile(p.copyIn("disk2")),
			Meddlings: []faults.Meddling{
				{Name: "a file of its name is copied in", Do: func() faults.Planted { return p.wholeFile(p.copyIn("disk")) }},
				{Name: "an unfinished one is put to use", Refusal: "did not finish", Do: func() faults.Planted {
					p.layer(p.path("kid.qcow2"), p.copyIn("disk"))
					p.copyIn("disk" + marker)
					return p.wholeFile(p.path("disk"))
				}},
			},
		}
	})
	addAlone(faults.Scenario{Module: "virt_volume", Name: "clone", Crash: true}, func(s site) faults.Case {
		p := s.pool().started()
		source := p.put("source")
		return faults.Case{
			Task: p.present("disk", args{"clone_source": "source", "capacity": "1M"}), State: p.content, Planted: p.wholeFile(source),
			Meddlings: []faults.Meddling{{Name: "a guest is started on its source", Refusal: "in use by guest", Do: func() faults.Planted {
				s.guest().defined(disk(source, "vda", "")).started()
				return nil
			}}},
		}
	})
	addAlone(faults.Scenario{Module: "virt_volume", Name: "rewrite a seed"}, func(s site) faults.Case {
		p := s.pool().started()
		p.seedTask("old").Start(s.t).Result(s.t)
		return faults.Case{Task: p.seedTask("new"), State: p.seedState, Planted: p.wholeFile(p.copyIn("seed2"))}
	})
}

// neighbour plants bytes beside the pool's folder, under a name that starts with the folder's.
func (p pool) neighbour() faults.Planted {
	return p.wholeFile(write(p.t, p.dir+"-neighbour", []byte(faults.KnownBytes())))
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
	outside, inside := p.neighbour(), faults.Planted{}
	faults.History{
		Share: 3, State: p.state, Planted: func() faults.Planted { return outside.With(inside) },
		Next: func(random *rand.Rand) (harness.Task, func()) {
			state, mode := faults.Pick(random, "active", "active", "inactive", "present", "absent", "deleted"), faults.Pick(random, "0700", "0755")
			if state == "active" && p.files() == nil {
				p.try("pool-build " + p.name) // an earlier task may have defined it without building it
			}
			if state == "deleted" {
				inside = nil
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
			if p.files() != nil && random.IntN(2) == 0 {
				inside = p.wholeFile(p.copyIn("copied"))
			}
		},
	}.Play(t)
}

func TestRandomHistoryOfVolumes(t *testing.T) {
	p := shared(t).pool().started()
	source := p.put("source")
	// A volume keeps what was last written to it until a task deletes it, or makes it again because it is marked.
	inSource, written := p.wholeFile(source), faults.Planted{}
	faults.History{
		Share: 3, State: p.content, Planted: func() faults.Planted { return inSource.With(written) },
		Next: func(random *rand.Rand) (harness.Task, func()) {
			name, size := faults.Pick(random, "a", "b"), (1+random.IntN(3))*mib
			switch random.IntN(4) {
			case 0:
				delete(written, p.path(name))
				return p.volume(name, args{"state": "absent"}), func() { assert.NoFileExists(t, p.path(name)) }
			case 1:
				text := faults.Pick(random, "one", "two")
				return p.seedTask(text), func() { assert.Equal(t, text, seedFile(t, p.path("seed"), "user-data")) }
			}
			origins := []args{{"upload": source}, {"clone_source": "source"}, {}, {"backing_volume": "source"}}
			if p.files()[name+marker] != "" {
				origins = origins[:2]
				delete(written, p.path(name))
			}
			return p.present(name, faults.Pick(random, origins...)).With(args{"capacity": size}), func() {
				assert.GreaterOrEqual(t, imageAt(t, p.path(name)).Size, size)
				assert.NoFileExists(t, p.path(name+marker))
			}
		},
		Disturb: func(random *rand.Rand) {
			name := faults.Pick(random, "a", "b", "seed")
			switch choice := random.IntN(4); {
			case choice == 0:
				p.try("pool-refresh "+p.name, "vol-delete "+name+" --pool "+p.name)
				delete(written, p.path(name))
			case choice == 1 || name == "seed":
				p.try("vol-create-as --capacity 1 --name " + name + marker + " --pool " + p.name)
			default:
				maps.Copy(written, p.writeAsGuest(p.guestImage(name)))
			}
		},
	}.Play(t)
}
