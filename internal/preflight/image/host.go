package image

import (
	"context"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/remote"
)

const (
	// silenceLimit is how long a registry may take to begin an answer.
	silenceLimit = 5 * time.Second
	// imageLimit is for all the requests about one image.
	imageLimit = 30 * time.Second
	// imagesAtOnce is for each registry, so that a slow one holds up no other.
	imagesAtOnce = 16
)

// host carries the requests to one registry. Once that has been silent, it is asked nothing more.
type host struct {
	turns chan struct{}
	// alive ends when a request has had no answer in time.
	alive      context.Context //nolint:containedctx // It is the registry's state, and no caller's.
	markSilent context.CancelFunc
	// asksForLogin is true once the registry has answered 401.
	asksForLogin atomic.Bool
}

func newHost() *host {
	h := &host{turns: make(chan struct{}, imagesAtOnce)}
	h.alive, h.markSilent = context.WithCancel(context.Background())
	return h
}

// enter waits for a turn, and returns the context for the requests about one image.
func (h *host) enter(ctx context.Context) (_ context.Context, leave func()) {
	h.turns <- struct{}{}
	ctx, stopTimer := context.WithTimeoutCause(ctx, imageLimit, fmt.Errorf("has not finished its answer in %s", imageLimit))
	ctx, cancel := context.WithCancelCause(ctx)
	stopWatching := context.AfterFunc(h.alive, func() { cancel(fmt.Errorf("has not answered in %s", silenceLimit)) })
	return ctx, func() {
		stopWatching()
		cancel(nil)
		stopTimer()
		<-h.turns
	}
}

// RoundTrip implements http.RoundTripper.
func (h *host) RoundTrip(request *http.Request) (*http.Response, error) {
	silence := time.AfterFunc(silenceLimit, h.markSilent)
	defer silence.Stop()
	response, err := remote.DefaultTransport.RoundTrip(request)
	if err == nil && response.StatusCode == http.StatusUnauthorized {
		h.asksForLogin.Store(true)
	}
	return response, err
}
