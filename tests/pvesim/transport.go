package pvesim

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
)

const (
	apiRoot   = "/api2/json"
	bodyLimit = 512 << 10
)

type object = map[string]any

// apiError is a refusal with a status of its own. Any other error is a 500.
type apiError struct {
	status  int
	message string
	fields  map[string]string
}

func (e *apiError) Error() string {
	text := e.message
	for _, name := range sortedKeys(e.fields) {
		text += fmt.Sprintf("\n%s: %s", name, e.fields[name])
	}
	return text
}

func refusal(status int, format string, args ...any) error {
	return &apiError{status: status, message: fmt.Sprintf(format, args...)}
}

// die returns a 500 or a task's error in the server's exact words, which need not follow Go's style for errors.
func die(format string, args ...any) error { return refusal(500, format, args...) }

func badParams(fields map[string]string) error {
	return &apiError{status: 400, message: "Parameter verification failed.", fields: fields}
}

func badParam(name, format string, args ...any) error {
	return badParams(map[string]string{name: fmt.Sprintf(format, args...)})
}

func asAPIError(err error) *apiError {
	if known, ok := errors.AsType[*apiError](err); ok {
		return known
	}
	return &apiError{status: 500, message: err.Error()}
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	request := &Request{Method: r.Method, Path: strings.TrimSuffix(strings.TrimPrefix(r.URL.Path, apiRoot), "/"), Params: map[string]string{}}
	var err error
	if strings.HasPrefix(r.Header.Get("Content-Type"), "multipart/form-data") {
		request.upload, err = readUpload(r, request.Params)
	} else {
		request.Params, err = readParams(r)
	}
	fault := s.admit(request)
	fault.precede(r.Context())

	var body []byte
	if err == nil && (!fault.spoilsReply() || fault.After) {
		body, err = s.answer(r, request)
	}
	if fault.Status != 0 {
		err = refusal(fault.Status, "%s", fault.Message)
	}
	settings := s.finish(request, err)
	switch {
	case fault.Drop:
		panic(http.ErrAbortHandler)
	case err != nil:
		writeError(w, asAPIError(err), settings.OldErrors)
	default:
		w.Header().Set("Content-Type", "application/json;charset=UTF-8")
		w.Header().Set("Content-Length", fmt.Sprint(len(body)))
		_, _ = w.Write(body)
	}
}

func (s *Server) answer(r *http.Request, request *Request) ([]byte, error) {
	defer s.enter()()
	if !strings.HasPrefix(r.URL.Path, apiRoot+"/") {
		return nil, die("no such file '%s'", r.URL.Path)
	}
	path := splitPath(strings.TrimPrefix(r.URL.EscapedPath(), apiRoot))
	s.noteViolations(request, s.schema.checkRequest(r.Method, path, request.Params))
	data, err := s.dispatch(r, path, request)
	if err != nil {
		return nil, err
	}
	s.noteViolations(request, s.schema.checkReply(r.Method, path, data))
	return json.Marshal(object{"data": data})
}

func (s *Server) finish(request *Request, err error) Settings {
	defer s.enter()()
	request.Status = http.StatusOK
	if err != nil {
		request.Status = asAPIError(err).status
	}
	if request.Status == http.StatusUnauthorized {
		s.pause(s.settings.AuthDelay)
	}
	return s.settings
}

func splitPath(escaped string) []string {
	parts := strings.FieldsFunc(escaped, func(r rune) bool { return r == '/' })
	for i, part := range parts {
		if plain, err := url.PathUnescape(part); err == nil {
			parts[i] = plain
		}
	}
	return parts
}

// writeError takes over the connection, because net/http cannot put the message in the reason phrase.
func writeError(w http.ResponseWriter, e *apiError, oldShape bool) {
	reply := object{"data": nil}
	if !oldShape {
		reply["message"] = e.message + "\n"
	}
	if e.fields != nil {
		reply["errors"] = e.fields
	}
	body, _ := json.Marshal(reply)
	fromTransport := e.status == 595 || e.status == 596 || e.status == http.StatusUnauthorized && e.message != loginFailed
	if fromTransport {
		body = nil
	}
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer conn.Close()
	phrase, _, _ := strings.Cut(strings.ReplaceAll(e.message, "\r", "\n"), "\n")
	fmt.Fprintf(conn, "HTTP/1.1 %d %s\r\nConnection: close\r\nServer: pve-api-daemon/3.0\r\n"+
		"Content-Type: application/json;charset=UTF-8\r\nContent-Length: %d\r\n\r\n%s", e.status, phrase, len(body), body)
}

func readParams(r *http.Request) (map[string]string, error) {
	params := map[string]string{}
	body, err := io.ReadAll(io.LimitReader(r.Body, 2*bodyLimit))
	switch {
	case err != nil:
		return params, err
	case len(r.TransferEncoding) > 0:
		return params, refusal(501, "chunked transfer encoding not supported")
	case len(body) > bodyLimit:
		return params, refusal(501, "for data too large")
	case len(body) > 0 && r.Method != http.MethodPost && r.Method != http.MethodPut:
		return params, refusal(501, "Unexpected content for method '%s'", r.Method)
	case len(body) > 0 && strings.HasPrefix(r.Header.Get("Content-Type"), "application/json"):
		err = readJSON(body, params)
	default:
		readForm(string(body), params)
	}
	readForm(r.URL.RawQuery, params)
	return params, err
}

func readForm(form string, params map[string]string) {
	seen := map[string]bool{}
	for field := range strings.FieldsFuncSeq(form, func(r rune) bool { return r == '&' || r == ';' }) {
		name, value, _ := strings.Cut(field, "=")
		name, value = formUnescape(name), formUnescape(value)
		// A field that is repeated is a list.
		if seen[name] {
			value = params[name] + "," + value
		}
		params[name], seen[name] = value, true
	}
}

func formUnescape(text string) string {
	if plain, err := url.QueryUnescape(text); err == nil {
		return plain
	}
	return text
}

func readJSON(body []byte, params map[string]string) error {
	var fields object
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.UseNumber()
	if err := decoder.Decode(&fields); err != nil || fields == nil {
		return die("malformed JSON string, expected an object")
	}
	for name, value := range fields {
		switch value := value.(type) {
		case string, json.Number:
			params[name] = fmt.Sprint(value)
		case bool:
			params[name] = fmt.Sprint(flag(value))
		case nil:
		default:
			return badParam(name, "type check ('string') failed - got a reference")
		}
	}
	return nil
}

func flag(set bool) int {
	if set {
		return 1
	}
	return 0
}
