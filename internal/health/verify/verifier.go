package verify

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"
	"time"
)

const (
	// requestsAtOnce bounds the requests of all jobs together.
	requestsAtOnce = 32
	connectLimit   = 3 * time.Second
	probeLimit     = 10 * time.Second
	queryLimit     = 30 * time.Second
	// maxBody is how much of an answer is read.
	maxBody      = 1 << 20
	maxRedirects = 5
)

// Verifier makes the requests of a run's checks. It shares nothing with the client for Nomad, and is safe for concurrent use.
type Verifier struct {
	// direct is for allocations' own addresses. A proxy's error about one would pass for the release's.
	direct, proxied, prometheus *http.Client
	headers                     Headers
	turns                       chan struct{}
}

// Headers has those of verify-header, and those that go to Prometheus alone.
type Headers struct{ Probes, Prometheus http.Header }

// New contacts nothing.
func New(headers Headers) *Verifier {
	client := func(proxy func(*http.Request) (*url.URL, error), follow func(*http.Request, []*http.Request) error) *http.Client {
		// A connection that stays open would keep asking one backend of a load balancer.
		return &http.Client{CheckRedirect: follow, Transport: &http.Transport{
			Proxy: proxy, DialContext: (&net.Dialer{Timeout: connectLimit}).DialContext, DisableKeepAlives: true,
		}}
	}
	never := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Verifier{
		direct: client(nil, onSameHost), proxied: client(http.ProxyFromEnvironment, onSameHost), prometheus: client(http.ProxyFromEnvironment, never),
		headers: headers, turns: make(chan struct{}, requestsAtOnce),
	}
}

// onSameHost follows a redirect only where the answer still comes from what is under test.
func onSameHost(next *http.Request, via []*http.Request) error {
	dropsTLS := via[len(via)-1].URL.Scheme == "https" && next.URL.Scheme != "https"
	if next.URL.Host != via[0].URL.Host || dropsTLS || len(via) > maxRedirects {
		return http.ErrUseLastResponse
	}
	return nil
}

// state is what one request, or one check, has shown. A later one outweighs an earlier.
type state int

const (
	passed state = iota
	inconclusive
	failed
)

// answer is what one request has brought.
type answer struct {
	state state
	// what is in our own words, and completes "It got".
	what string
	// body is the start of someone else's text.
	body string
	// advice is set if the answer is inconclusive.
	advice string
	// wasRefused is true if the host is there, and nothing listens on the port.
	wasRefused bool
	// lacksText is true if the answer was a good one, but for its body.
	lacksText bool
}

func (v *Verifier) ask(ctx context.Context, r request, prometheus string) answer {
	v.turns <- struct{}{}
	defer func() { <-v.turns }()
	if r.Kind == Query {
		return v.query(ctx, r, prometheus)
	}
	return v.probe(ctx, r)
}

// causeOf leaves out the URL, which a request's error repeats.
func causeOf(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	}
	return err
}
