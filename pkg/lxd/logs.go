package lxd

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"sync"

	"github.com/brisk-virt/brisk.virt/pkg/module"
)

// requestLog records every REST call for the result's logs.
type requestLog struct {
	run  *module.Run
	next http.RoundTripper
	// configs holds the secrets that were sent or received, since a later error may quote one.
	configs *[]map[string]string
}

// logMutex orders the appends of all of a task's connections.
var logMutex sync.Mutex

func newRequestLog(run *module.Run, next http.RoundTripper) requestLog {
	log := requestLog{run: run, next: next, configs: new([]map[string]string)}
	log.add()
	return log
}

func (l requestLog) add(entries ...module.Data) {
	logMutex.Lock()
	defer logMutex.Unlock()
	earlier, _ := l.run.Summary()["logs"].([]module.Data)
	l.run.Set(module.Data{"logs": append(append([]module.Data{}, earlier...), entries...)})
}

func (l requestLog) RoundTrip(request *http.Request) (*http.Response, error) {
	var sent, received []byte
	if request.GetBody != nil && request.Header.Get("Content-Type") == "application/json" {
		if body, err := request.GetBody(); err == nil {
			sent, _ = io.ReadAll(body)
		}
	}
	response, err := l.next.RoundTrip(request)
	if err == nil {
		received, err = io.ReadAll(response.Body)
		_ = response.Body.Close()
		response.Body = io.NopCloser(bytes.NewReader(received))
	}
	l.add(module.Data{
		"type":     "sent request",
		"request":  module.Data{"method": request.Method, "url": request.URL.RequestURI(), "json": l.loggable(sent), "timeout": nil},
		"response": module.Data{"json": l.loggable(received)},
	})
	if err != nil {
		return nil, err
	}
	return response, nil
}

func (l requestLog) loggable(text []byte) any {
	var value any
	if json.Unmarshal(text, &value) != nil {
		return nil
	}
	logMutex.Lock()
	defer logMutex.Unlock()
	shown := conceal(value, func(key string, value any) bool {
		isWebsocketSecret := slices.Contains([]string{"fds", "control", "fs", "criu"}, key)
		// The list of operations also shows other clients' commands, each with the instance's environment.* in clear.
		secret := IsSensitive(key) || isWebsocketSecret || key == "environment" || key == "command"
		if text, isText := value.(string); secret && isText {
			*l.configs = append(*l.configs, map[string]string{key: text})
		}
		return secret
	})
	reply, _ := shown.(map[string]any)
	operation, _ := reply["metadata"].(map[string]any)
	for key, holder := range map[string]map[string]any{"error": reply, "err": operation} {
		if message, _ := holder[key].(string); message != "" {
			holder[key] = scrubText(message, *l.configs...)
		}
	}
	return shown
}
