package proxmox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
)

// GuestACL is the path on which a guest's privileges are granted.
func GuestACL(id int) string { return fmt.Sprint("/vms/", id) }

// Denials returns an error for each privilege that the user is known to lack on a path. job names what needs them, for the
// message.
func (c *Client) Denials(ctx context.Context, path, job string, privileges ...string) (denials []error, err error) {
	var byPath map[string]map[string]Text
	if err := c.Get(ctx, "/access/permissions?path="+url.QueryEscape(path), &byPath); IsDeclined(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	for _, privilege := range privileges {
		if _, held := byPath[path][privilege]; !held {
			denials = append(denials, fmt.Errorf("the user lacks %s on %s, which %s takes; grant it (a token may need a grant of its own)", privilege, path, job))
		}
	}
	return denials, nil
}

// namePrivilege adds the likely privilege to a refusal that names none. The server names none where any of several would do.
func namePrivilege(path string, params Params, err error) error {
	failure, ok := errors.AsType[*serverError](err)
	if !ok || failure.status != http.StatusForbidden || strings.Contains(failure.cause, "(") {
		return err
	}
	if id := cmp.Or(params["newid"], params["vmid"]); id != "" {
		where := "/vms/" + id
		if params["pool"] != "" {
			where += " or /pool/" + params["pool"]
		}
		failure.cause += " (" + where + ", VM.Allocate)"
	} else if node, _, isStorage := strings.Cut(path, "/storage/"); isStorage && params["url"] != "" {
		failure.cause += " (" + node + ", Sys.AccessNetwork)"
	}
	return err
}
