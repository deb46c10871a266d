package recording

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"time"
)

// Recorder listens to one deploy of one job from a proxy, so the program needs
// no code for it.
type Recorder struct {
	scrub *strings.Replacer

	mu      sync.Mutex
	replies []reply
}

// reply is Nomad's answer to one request.
type reply struct {
	at           time.Time
	method, path string
	status       int
	body         []byte
}

// NewRecorder returns a Recorder that applies scrub to each reply that it keeps.
// The program still gets the reply as Nomad sent it.
func NewRecorder(scrub *strings.Replacer) *Recorder {
	return &Recorder{scrub: scrub}
}

// Handle passes a request on, and keeps the reply. It is a nomadtest.Fault.
func (r *Recorder) Handle(w http.ResponseWriter, request *http.Request, forward http.Handler) {
	// A blocking query only wakes the program, which does not read its reply.
	if request.URL.Query().Has("index") {
		forward.ServeHTTP(w, request)
		return
	}
	// Without this header the reply comes uncompressed.
	request.Header.Del("Accept-Encoding")
	answer := httptest.NewRecorder()
	forward.ServeHTTP(answer, request)

	// The reply is kept before it is sent, so that the order is the program's own.
	r.keep(request, answer)
	maps.Copy(w.Header(), answer.Header())
	w.WriteHeader(answer.Code)
	_, _ = answer.Body.WriteTo(w)
}

func (r *Recorder) keep(request *http.Request, answer *httptest.ResponseRecorder) {
	body := r.scrub.Replace(answer.Body.String())
	r.mu.Lock()
	defer r.mu.Unlock()
	r.replies = append(r.replies, reply{
		at:     time.Now().UTC(),
		method: request.Method,
		path:   request.URL.Path,
		status: answer.Code,
		body:   []byte(body),
	})
}

// Recording returns what the program saw of the job. Inputs and Want are left for
// the caller to fill in.
func (r *Recorder) Recording() (Recording, error) {
	r.mu.Lock()
	replies := slices.Clone(r.replies)
	r.mu.Unlock()
	return assemble(replies)
}
