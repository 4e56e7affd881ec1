package lab

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
)

// QueryError is a server's refusal, or the failure of its operation.
type QueryError struct {
	Status  int
	Message string
}

func (e *QueryError) Error() string { return fmt.Sprintf("%s (%d)", e.Message, e.Status) }

const disturbedTries = 200

// isDisturbed tells whether a call about an ACL has failed because another test deleted a network, an ACL or a project meanwhile.
func isDisturbed(failure string) bool {
	return strings.Contains(failure, "Failed getting ACL") && strings.Contains(failure, "not found")
}

// Query is TryQuery for a request that must succeed.
func (s *Server) Query(t T, method, path string, body, into any) {
	t.Helper()
	check(t, s.TryQuery(method, path, body, into))
}

// TryQuery sends a request. body may be nil, a reader, or a value to send as JSON. Unless into is nil, it gets the answer's
// metadata. If the request starts a background operation, TryQuery waits for it, and into gets the operation.
func (s *Server) TryQuery(method, path string, body, into any) error {
	metadata, err := s.complete(method, path, body)
	for try := 1; try < disturbedTries && err != nil && isDisturbed(err.Error()); try++ {
		metadata, err = s.complete(method, path, body)
	}
	if err == nil && into != nil {
		err = json.Unmarshal(metadata, into)
	}
	if err != nil {
		return fmt.Errorf("%s %s on %s: %w", method, path, s.Kind, err)
	}
	return nil
}

func (s *Server) complete(method, path string, body any) (json.RawMessage, error) {
	first, err := s.send(method, path, body)
	if err != nil || first.Type != "async" {
		return first.Metadata, err
	}
	var operation struct {
		Class, Err string
		StatusCode int `json:"status_code"`
	}
	if err := json.Unmarshal(first.Metadata, &operation); err != nil || operation.Class != "task" {
		return first.Metadata, err
	}
	location, query, _ := strings.Cut(first.Operation, "?")
	last, err := s.send("GET", location+"/wait?"+query, nil)
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(last.Metadata, &operation); err != nil {
		return nil, err
	}
	if operation.StatusCode != http.StatusOK {
		return nil, &QueryError{operation.StatusCode, operation.Err}
	}
	return last.Metadata, nil
}

type answer struct {
	Type, Operation, Error string
	ErrorCode              int `json:"error_code"`
	Metadata               json.RawMessage
}

func (s *Server) send(method, path string, body any) (got answer, err error) {
	payload, isStream := body.(io.Reader)
	kind := "application/octet-stream"
	if !isStream && body != nil {
		text, err := json.Marshal(body)
		if err != nil {
			return got, err
		}
		payload, kind = bytes.NewReader(text), "application/json"
	}
	request, err := http.NewRequest(method, "http://lab"+path, payload)
	if err != nil {
		return got, err
	}
	request.Header.Set("Content-Type", kind)
	response, err := s.client.Do(request)
	if err != nil {
		return got, err
	}
	defer func() { _ = response.Body.Close() }()
	if err := json.NewDecoder(response.Body).Decode(&got); err != nil {
		return got, err
	}
	if got.Type == "error" {
		return got, &QueryError{got.ErrorCode, got.Error}
	}
	return got, nil
}

func unixClient(socket string) *http.Client {
	return &http.Client{Timeout: patience, Transport: &http.Transport{
		DisableKeepAlives: true, // a kept connection would go stale when the daemon restarts
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", socket)
		},
	}}
}
