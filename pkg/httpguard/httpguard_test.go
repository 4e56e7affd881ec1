package httpguard

import (
	"io"
	"net/http"
	"net/http/httptrace"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// slowServer takes its time over all but pings, which it answers until it dies.
type slowServer struct {
	work time.Duration
	dies time.Time
}

func (s slowServer) RoundTrip(request *http.Request) (*http.Response, error) {
	httptrace.ContextClientTrace(request.Context()).GotConn(httptrace.GotConnInfo{})
	delay := s.work
	if request.URL.Path == "/ping" {
		delay = 0
	}
	if time.Now().Add(delay).After(s.dies) {
		delay = 24 * time.Hour
	}
	select {
	case <-time.After(delay):
		return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader("done"))}, nil
	case <-request.Context().Done():
		return nil, request.Context().Err()
	}
}

func TestAWriteIsAwaitedWhileTheServerLives(t *testing.T) {
	for name, c := range map[string]struct {
		method      string
		work, lives time.Duration
		failure     string
	}{
		"slow write":       {http.MethodPut, 10 * time.Minute, 2 * time.Hour, ""},
		"endless write":    {http.MethodPut, 90 * time.Minute, 2 * time.Hour, "raise operation_timeout"},
		"server that dies": {http.MethodPut, 10 * time.Minute, time.Minute, "raise api_timeout"},
		"slow read":        {http.MethodGet, time.Minute, 2 * time.Hour, "raise api_timeout"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				guard := &Transport{
					Next: slowServer{c.work, time.Now().Add(c.lives)}, Patience: 20 * time.Second,
					PingPath: "/ping", WriteLimit: time.Hour, WriteLimitOption: "operation_timeout",
				}
				request, err := http.NewRequestWithContext(t.Context(), c.method, "http://server/object", nil)
				require.NoError(t, err)
				response, err := guard.RoundTrip(request)
				if c.failure != "" {
					assert.ErrorContains(t, err, c.failure)
					return
				}
				require.NoError(t, err)
				body, err := io.ReadAll(response.Body)
				require.NoError(t, err)
				assert.Equal(t, "done", string(body))
				require.NoError(t, response.Body.Close())
			})
		})
	}
}
