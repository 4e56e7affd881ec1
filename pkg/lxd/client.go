package lxd

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	lxdclient "github.com/canonical/lxd/client"
	"github.com/canonical/lxd/shared/api"

	"github.com/brisk-virt/brisk.virt/pkg/httpguard"
	"github.com/brisk-virt/brisk.virt/pkg/module"
	"github.com/brisk-virt/brisk.virt/pkg/poll"
)

// Client makes API calls within one project.
type Client struct {
	*server
	Project string
	// Confined limits each kind's List to the objects that this project sees.
	Confined bool
}

var errNotAServer = errors.New("the reply is not from the LXD or Incus API; check url, and any proxy on the way")

// In returns a client for another project on the same connection. Empty means this one.
func (c *Client) In(project string) *Client {
	return &Client{server: c.server, Project: cmp.Or(project, c.Project)}
}

// Endpoint names the server in messages.
func (c *Client) Endpoint() string { return c.endpoint.String() }

// LockName names an object for the host lock.
func (c *Client) LockName(path string) string {
	return "lxd " + c.identity + " " + c.Project + " " + path
}

// Describe names an object in messages.
func Describe(kind, name, project string) string {
	if project == "" || project == api.ProjectDefaultName {
		return fmt.Sprintf("%s %q", kind, name)
	}
	return fmt.Sprintf("%s %q in project %q", kind, name, project)
}

// Path builds an API path. It escapes each segment, so that a name with slashes or dots cannot address something else.
func Path(segments ...string) string {
	var path strings.Builder
	path.WriteString("/1.0")
	for _, segment := range segments {
		path.WriteByte('/')
		if strings.Trim(segment, ".") == "" {
			path.WriteString(strings.ReplaceAll(segment, ".", "%2E"))
		} else {
			path.WriteString(url.PathEscape(segment))
		}
	}
	return path.String()
}

// Query adds a parameter to a path, unless its value is empty.
func Query(path, key, value string) string {
	switch {
	case value == "":
		return path
	case strings.Contains(path, "?"):
		return path + "&" + key + "=" + url.QueryEscape(value)
	}
	return path + "?" + key + "=" + url.QueryEscape(value)
}

// Get reads a path into a value. A refusal by the server is an api.StatusError.
func (c *Client) Get(ctx context.Context, path string, into any) error {
	_, err := c.GetTagged(ctx, path, into)
	return err
}

// GetTagged is Get with the ETag for a later write.
func (c *Client) GetTagged(ctx context.Context, path string, into any) (etag string, err error) {
	if module.InPreview(ctx) {
		text, err := c.preview(ctx, path)
		if err != nil {
			return "", err
		}
		return "", c.decode(&api.Response{Metadata: text}, into)
	}
	var response *api.Response
	waited := poll.Until(ctx, poll.Seconds(c.options.APITimeout), 200*time.Millisecond, func() (bool, error) {
		response, etag, err = c.send(ctx, Request{Method: http.MethodGet, Path: path})
		return !IsNotFound(err) || !lostCount.In(err), nil
	})
	if waited != nil {
		// The answer is not wrapped, because its status is about another object.
		return "", fmt.Errorf("%s keeps answering %q, as while other objects are being deleted; run the task again: %w", c.endpoint, err.Error(), waited)
	} else if err != nil {
		return "", err
	}
	return etag, c.decode(response, into)
}

// Find reads an object, and returns nil when it or its project does not exist.
func Find[T any](ctx context.Context, c *Client, path string) (*T, error) {
	found := new(T)
	if err := c.Get(ctx, path, found); IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return found, nil
}

// List reads the objects of a collection as the server describes them. A collection that does not exist counts as empty.
func (c *Client) List(ctx context.Context, path string) ([]json.RawMessage, error) {
	all, err := c.list(ctx, path)
	if IsNotFound(err) {
		return nil, nil
	}
	return all, err
}

func (c *Client) list(ctx context.Context, path string) (all []json.RawMessage, err error) {
	var text json.RawMessage
	err = c.Get(ctx, path, &text)
	// The whole listing fails if an object is deleted in the middle of it, sometimes with "not found". So it is retried.
	for retries := 3; retries > 0 && api.StatusErrorCheck(err, http.StatusNotFound, http.StatusInternalServerError); retries-- {
		err = c.Get(module.Live(ctx), path, &text)
	}
	switch {
	case err == nil && len(text) == 0: // Incus answers null for some empty lists.
		return nil, nil
	case err == nil && json.Unmarshal(text, &all) != nil:
		err = fmt.Errorf("%s: the reply to %s has the wrong form; check url, and any proxy on the way", c.endpoint, path)
	}
	return all, err
}

// ListAs calls List and decodes each object into a T.
func ListAs[T any](ctx context.Context, c *Client, collection ...string) ([]*T, error) {
	texts, err := c.List(ctx, Path(collection...)+recursion)
	all := make([]*T, len(texts))
	for i := 0; i < len(texts) && err == nil; i++ {
		all[i] = new(T)
		err = c.decode(&api.Response{Metadata: texts[i]}, all[i])
	}
	return all, err
}

// Names lists what a collection holds, in order. A collection that does not exist holds nothing.
func (c *Client) Names(ctx context.Context, collection string) (names []string, err error) {
	if err := c.Get(ctx, collection, &names); err != nil && !IsNotFound(err) {
		return nil, err
	}
	for i, address := range names {
		address = withoutQuery(address)
		names[i] = address[strings.LastIndex(address, "/")+1:]
		if name, err := url.PathUnescape(names[i]); err == nil {
			names[i] = name
		}
	}
	slices.Sort(names)
	return names, nil
}

// IsNotFound tells whether the server said that something does not exist.
func IsNotFound(err error) bool { return api.StatusErrorCheck(err, http.StatusNotFound) }

func (c *Client) decode(response *api.Response, into any) error {
	if err := response.MetadataAsStruct(into); err != nil {
		return fmt.Errorf("%s: %w", c.endpoint, errNotAServer)
	}
	return nil
}

func (c *Client) scoped(path string) string {
	if c.Project == api.ProjectDefaultName || strings.Contains(path, "all-projects=") {
		return path
	}
	return Query(path, "project", c.Project)
}

// send makes one HTTP request. It avoids the library's response parser, which mistakes a proxy's error page for an answer
// from the server.
func (c *Client) send(ctx context.Context, r Request) (*api.Response, string, error) {
	base := c.endpoint.base()
	request, err := lxdclient.NewRequestWithContext(ctx, r.Method, base.String()+c.scoped(r.Path), r.Body, r.ETag)
	if err != nil {
		return nil, "", err
	}
	for key, value := range r.Header {
		request.Header.Set(key, value)
	}
	reply, err := c.api.DoHTTP(request)
	var text []byte
	if err == nil {
		text, err = io.ReadAll(reply.Body)
		_ = reply.Body.Close()
	}
	if guarded, ok := errors.AsType[*httpguard.Error](err); ok {
		return nil, "", guarded
	} else if err != nil {
		return nil, "", fmt.Errorf("%s: %w", c.endpoint, err)
	}
	response, err := c.parse(reply, text)
	return response, reply.Header.Get("ETag"), err
}

func (c *Client) parse(reply *http.Response, text []byte) (*api.Response, error) {
	var response api.Response
	if json.Unmarshal(text, &response) == nil {
		switch response.Type {
		case api.ErrorResponse:
			return nil, api.NewStatusError(cmp.Or(response.Code, reply.StatusCode), response.Error)
		case api.SyncResponse, api.AsyncResponse:
			return &response, nil
		}
	}
	return nil, fmt.Errorf("%s: HTTP %s: %w", c.endpoint, reply.Status, errNotAServer)
}
