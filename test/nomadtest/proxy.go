package nomadtest

import (
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"sync"
	"time"
)

// Fault handles a request in the agent's place. It may pass it on with forward.
type Fault func(w http.ResponseWriter, r *http.Request, forward http.Handler)

// Request is one that a Proxy has seen.
type Request struct {
	At           time.Time
	Method, Path string
}

// Proxy stands in front of a real agent, records, and injects faults.
type Proxy struct {
	URL     string
	server  *httptest.Server
	toAgent *http.Transport

	mu         sync.Mutex
	requests   []Request
	open, peak int
}

// NewProxy serves until Close. fault may be nil.
func NewProxy(address string, fault Fault) *Proxy {
	target, err := url.Parse(address)
	if err != nil {
		panic(err)
	}
	p := &Proxy{toAgent: &http.Transport{MaxIdleConnsPerHost: 100}}
	forward := &httputil.ReverseProxy{
		Rewrite:      func(r *httputil.ProxyRequest) { r.SetURL(target) },
		Transport:    p.toAgent,
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	}
	p.server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.mu.Lock()
		p.requests = append(p.requests, Request{time.Now(), r.Method, r.URL.Path})
		p.mu.Unlock()
		if fault == nil {
			forward.ServeHTTP(w, r)
		} else {
			fault(w, r, forward)
		}
	}))
	p.server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.open += map[http.ConnState]int{http.StateNew: 1, http.StateClosed: -1, http.StateHijacked: -1}[state]
		p.peak = max(p.peak, p.open)
	}
	p.server.Start()
	p.URL = p.server.URL
	return p
}

// Close also ends the requests that are still open.
func (p *Proxy) Close() {
	p.server.CloseClientConnections()
	p.server.Close()
	// An agent takes only 100 connections from one address.
	p.toAgent.CloseIdleConnections()
}

// Requests returns what has been asked so far.
func (p *Proxy) Requests() []Request {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.requests)
}

// PeakConnections is the most connections that were open at once.
func (p *Proxy) PeakConnections() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.peak
}

// Drop closes the connection without an answer.
func Drop() { panic(http.ErrAbortHandler) }

// Swallow lets the agent act on a request, and throws its answer away.
func Swallow(r *http.Request, forward http.Handler) { forward.ServeHTTP(httptest.NewRecorder(), r) }
