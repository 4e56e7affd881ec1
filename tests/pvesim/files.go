package pvesim

import (
	"bytes"
	"cmp"
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"hash"
	"io"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// keptBytes is how much of an uploaded file becomes its Data.
const keptBytes = 64 << 10

// AddURL adds a file that the nodes can download. They can reach no other URLs.
func (s *Server) AddURL(address, data string) {
	defer s.enter()()
	s.web[address] = data
}

// AddAppliance adds a container template to those that the nodes can download by name.
func (s *Server) AddAppliance(name string) { s.AddURL(applianceSite+name, name) }

const applianceSite = "http://appliances.example.org/"

func newHash(algorithm string) hash.Hash {
	if build := map[string]func() hash.Hash{
		"md5": md5.New, "sha1": sha1.New, "sha224": sha256.New224, "sha256": sha256.New, "sha384": sha512.New384, "sha512": sha512.New,
	}[algorithm]; build != nil {
		return build()
	}
	return md5.New()
}

// upload is what is kept of a file that a request carried.
type upload struct {
	size      int64
	head, sum string
}

// readUpload streams a multipart body. Like the server, it only knows the fields in one order, and the file comes last.
func readUpload(r *http.Request, params map[string]string) (*upload, error) {
	parts, err := r.MultipartReader()
	if err != nil || r.ContentLength < 0 {
		return nil, refusal(501, "chunked transfer encoding not supported")
	}
	for expected := []string{"content", "checksum-algorithm", "checksum", "filename"}; ; {
		part, err := parts.NextPart()
		if err != nil {
			return nil, err
		}
		at := slices.Index(expected, part.FormName())
		if at < 0 {
			return nil, refusal(501, "wrong field name '%s' for file upload, expected 'filename'", part.FormName())
		}
		head, err := io.ReadAll(io.LimitReader(part, keptBytes))
		if expected, params[part.FormName()] = expected[at+1:], string(head); err != nil {
			return nil, err
		} else if len(expected) == 0 {
			params["filename"] = part.FileName()
			sum := newHash(params["checksum-algorithm"])
			size, err := io.Copy(sum, io.MultiReader(bytes.NewReader(head), part))
			return &upload{size: size, head: string(head), sum: hex.EncodeToString(sum.Sum(nil))}, err
		}
	}
}

var unsafeInName = regexp.MustCompile(`[^a-zA-Z0-9_.-]`)

// newFile checks where a file is to go, and gives its volume without contents.
func (s *Server) newFile(c *call, content, name string) (*Volume, error) {
	storage, err := s.storageOn(c.node, c.params["storage"])
	if err := cmp.Or(c.user.need("/storage/"+c.params["storage"], "Datastore.AllocateTemplate"), err); err != nil {
		return nil, err
	} else if !storage.File {
		return nil, die("can't upload to storage type 'lvmthin'")
	} else if !strings.Contains(cmp.Or(storage.Content, content), content) {
		return nil, die("storage '%s' does not support '%s' content", storage.Name, content)
	}
	name = unsafeInName.ReplaceAllString(name[strings.LastIndexAny(name, `/\`)+1:], "_")
	ending := map[string]string{"iso": `(?i).\.(iso|img)$`, "vztmpl": `(?i).\.tar(\.(gz|xz|zst|bz2))?$`, "import": `.\.(ova|qcow2|raw|vmdk)$`}[content]
	if !regexp.MustCompile(ending).MatchString(name) {
		return nil, badParam("filename", "wrong file extension")
	}
	format := map[string]string{"iso": "iso", "vztmpl": "t" + path.Ext(name)[1:], "import": path.Ext(name)[1:]}[content]
	return &Volume{ID: storage.Name + ":" + content + "/" + name, Format: format, Serial: s.nextSerial()}, nil
}

// uploadFile runs its task on the node that took the request. The task overwrites any file of the name, and removes it if
// the copy fails.
func (s *Server) uploadFile(c *call) (any, error) {
	v, err := s.newFile(c, c.params["content"], c.params["filename"])
	if err != nil {
		return nil, err
	} else if c.upload == nil {
		return nil, die("missing temporary file name")
	}
	return s.fork(&call{user: c.user, node: apiNode}, "imgcopy", 0, func(t *task) error {
		if expected := c.params["checksum"]; expected != "" && !strings.EqualFold(expected, c.upload.sum) {
			return die("checksum mismatch: got '%s' != expect '%s'", c.upload.sum, expected)
		}
		t.logf("target node: %s\ntarget file: %s\nfile size is: %d", c.node, v.path(), c.upload.size)
		v.Data, v.Size = c.upload.head, c.upload.size/2
		s.place(v, c.node, v.ID)
		if err := t.toilOnCopy(v); err != nil {
			s.free(v)
			return die("import failed: %s", err)
		}
		v.Size = c.upload.size
		return nil
	}), nil
}

func (s *Server) downloadURL(c *call) (any, error) {
	v, err := s.newFile(c, c.params["content"], c.params["filename"])
	if err != nil {
		return nil, err
	} else if !c.user.has("/nodes/"+c.node, "Sys.AccessNetwork") && (!c.user.has("/", "Sys.Audit") || !c.user.has("/", "Sys.Modify")) {
		return nil, errBareDenial
	}
	return s.download(c, v, c.params["url"], c.params["checksum-algorithm"], c.params["checksum"]), nil
}

func (s *Server) listAppliances(*call) (any, error) {
	list := []object{}
	for _, address := range sortedKeys(s.web) {
		if name, found := strings.CutPrefix(address, applianceSite); found {
			list = append(list, object{"template": name, "type": "lxc", "location": address, "sha512sum": checksum("sha512", s.web[address])})
		}
	}
	return list, nil
}

func (s *Server) downloadAppliance(c *call) (any, error) {
	address := applianceSite + c.params["template"]
	v, err := s.newFile(c, "vztmpl", c.params["template"])
	if _, known := s.web[address]; !known {
		return nil, badParam("template", "no such template")
	} else if err != nil {
		return nil, err
	}
	return s.download(c, v, address, "sha512", checksum("sha512", s.web[address])), nil
}

func checksum(algorithm, data string) string {
	sum := newHash(algorithm)
	sum.Write([]byte(data))
	return hex.EncodeToString(sum.Sum(nil))
}

// download never overwrites. If the file exists, it only verifies the checksum. A new file appears once it is complete.
func (s *Server) download(c *call, v *Volume, address, algorithm, expected string) string {
	verify := func(data, ending string) error {
		if got := checksum(algorithm, data); expected != "" && !strings.EqualFold(got, expected) {
			return die("checksum mismatch: got '%s' != expect '%s'%s", got, expected, ending)
		}
		return nil
	}
	c.about = path.Base(v.ID)
	return s.fork(c, "download", 0, func(t *task) error {
		t.logf("downloading %s to %s", address, v.path())
		if old := s.volume(c.node, v.ID); old != nil && expected == "" {
			return die("refusing to override existing file '%s'", v.path())
		} else if old != nil {
			return verify(old.Data, ", aborting")
		}
		data, served := s.web[address]
		if !served {
			return die("download failed: exit code 8")
		} else if err := cmp.Or(t.toil(), verify(data, "")); err != nil {
			return err
		}
		v.Data, v.Size = data, int64(len(data))
		s.place(v, c.node, v.ID)
		return nil
	})
}

func (s *Server) deleteVolume(c *call) (any, error) {
	storage := c.params["storage"]
	id := storage + ":" + strings.TrimPrefix(c.params["volume"], storage+":")
	err := c.user.need("/storage/"+storage, "Datastore.Allocate")
	c.about = storage
	if v := s.volume(c.node, id); v != nil && v.Of != 0 {
		err, c.about = s.mayUseBackup(c.user, v), strconv.Itoa(v.Of)+"@"+storage
	}
	if err != nil {
		return nil, err
	}
	return s.fork(c, "imgdel", 0, func(t *task) error {
		v := s.volume(c.node, id)
		if v != nil && v.Protected {
			return die("cannot remove protected volume '%s' on '%s'", id, storage)
		}
		err := t.toil()
		if err == nil {
			s.free(v)
		}
		return err
	}), nil
}
