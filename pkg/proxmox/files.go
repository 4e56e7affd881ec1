package proxmox

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// StoragePath is the API path of something of a node's storage.
func StoragePath(node, storage, suffix string) string {
	return NodePath(node, "/storage/"+url.PathEscape(storage)+suffix)
}

func contentPath(node, storage string) string { return StoragePath(node, storage, "/content") }

// File is a template, an ISO, an image or a backup.
type File struct {
	VolID                  string
	Size                   int64
	CTime, VMID, Protected Text
}

// FileRef names a file by its volume id, whatever node has it.
func FileRef(volume string) module.Ref { return module.Ref{Kind: "file", Name: volume} }

var unsafeInFileName = regexp.MustCompile(`[^a-zA-Z0-9_.-]`)

// StoredName is the name that the server gives a file which it is sent or downloads.
func StoredName(name string) string {
	// The server replaces each byte of a character.
	return unsafeInFileName.ReplaceAllStringFunc(name, func(unsafe string) string { return strings.Repeat("_", len(unsafe)) })
}

// Files lists what a storage has of one type of content, as far as the user may see it.
func (c *Client) Files(ctx context.Context, node, storage, content string) (files []File, err error) {
	err = c.Get(ctx, contentPath(node, storage)+"?content="+content, &files)
	return files, err
}

// FindFile returns nil if none has the id, as it is or as the server would have stored it.
func FindFile(files []File, volume string) *File {
	folder, name := path.Split(volume)
	for _, id := range []string{volume, folder + StoredName(name)} {
		if at := slices.IndexFunc(files, func(file File) bool { return file.VolID == id }); at >= 0 {
			return &files[at]
		}
	}
	return nil
}

// DeleteFile destroys a file.
func (c *Client) DeleteFile(ctx context.Context, node, volume string) error {
	storage, _, _ := strings.Cut(volume, ":")
	return c.Write(ctx, http.MethodDelete, contentPath(node, storage)+"/"+url.PathEscape(volume), nil, c.Limits.Copy)
}

// Upload streams a file of a known size to a storage, and awaits the task that puts it in place.
func (c *Client) Upload(ctx context.Context, node, storage string, params Params, name string, body io.Reader, size int64) error {
	api, err := c.session(ctx)
	if err != nil {
		return module.Refused(err)
	}
	var data json.RawMessage
	err = c.explain(api.UploadReader(StoragePath(node, storage, "/upload"), params, name, untilDone{ctx.Err, body}, size, &data))
	if err == nil {
		err = c.follow(ctx, data, c.Limits.Copy)
	}
	return markEffect(err)
}

// untilDone is a reader that fails once the context ends. The library's upload takes no context, so a signal could not stop
// it otherwise.
type untilDone struct {
	ended func() error
	body  io.Reader
}

func (u untilDone) Read(buffer []byte) (int, error) {
	if err := u.ended(); err != nil {
		return 0, err
	}
	return u.body.Read(buffer)
}
