package e2e

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
	"github.com/nomaddeploy/nomad-deploy/test/nomadtest"
)

func isRegister(r *http.Request) bool { return r.Method == http.MethodPut && r.URL.Path == "/v1/jobs" }

func rewriteBody(r *http.Request, old, replacement string) *http.Request {
	body, _ := io.ReadAll(r.Body)
	text := strings.ReplaceAll(string(body), old, replacement)
	r.Body, r.ContentLength = io.NopCloser(strings.NewReader(text)), int64(len(text))
	return r
}

func answer(status int, body string) nomadtest.Fault {
	return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { http.Error(w, body, status) }
}

func drop(http.ResponseWriter, *http.Request, http.Handler) { nomadtest.Drop() }

// afterRegister applies fault to the requests after the register, by their number.
func afterRegister(when func(n int32) bool, fault nomadtest.Fault) nomadtest.Fault {
	var count atomic.Int32
	return func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		if isRegister(r) {
			count.Store(1)
		} else if count.Load() > 0 && when(count.Add(1)-1) {
			fault(w, r, forward)
			return
		}
		forward.ServeHTTP(w, r)
	}
}

func TestFaultsWhileWaiting(t *testing.T) {
	t.Parallel()
	often := func(n int32) bool { return n%4 < 2 }
	for name, fault := range map[string]nomadtest.Fault{
		"500":       afterRegister(often, answer(500, "something broke")),
		"no leader": afterRegister(often, answer(500, "No cluster leader")),
		"502":       afterRegister(often, answer(502, "<html>Bad Gateway</html>")),
		"429":       afterRegister(often, answer(429, "Your IP is issuing too many concurrent connections")),
		"dropped":   afterRegister(often, drop),
		"cut short": afterRegister(often, func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { _, _ = io.WriteString(w, `[{"ID":`) }),
		"silent": afterRegister(func(n int32) bool { return n == 3 }, func(_ http.ResponseWriter, r *http.Request, _ http.Handler) {
			<-r.Context().Done()
		}),
	} {
		t.Run(name, func(t *testing.T) {
			w := current(t)
			w.through(fault)
			w.deploy(job{}).is("healthy").at(0).says("Trying again")
		})
	}
}

type withoutIndex struct{ http.ResponseWriter }

func (w withoutIndex) WriteHeader(status int) {
	w.Header().Del("X-Nomad-Index")
	w.ResponseWriter.WriteHeader(status)
}

func TestStrippedIndexDoesNotSpin(t *testing.T) {
	w := current(t)
	proxy := w.through(func(rw http.ResponseWriter, r *http.Request, forward http.Handler) {
		forward.ServeHTTP(withoutIndex{rw}, r)
	})
	start := time.Now()
	w.deploy(job{Update: `min_healthy_time = "4s"`}).is("healthy")
	if n, most := len(proxy.Requests()), 15+5*int(time.Since(start).Seconds()); n > most {
		t.Errorf("made %d requests, want at most %d", n, most)
	}
}

func TestLostRegister(t *testing.T) {
	t.Parallel()
	then := func(fault nomadtest.Fault) nomadtest.Fault {
		return func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
			nomadtest.Swallow(r, forward)
			fault(w, r, forward)
		}
	}
	for name, fault := range map[string]nomadtest.Fault{
		"reply dropped": then(drop), "reply is a 504": then(answer(504, "timeout")), "reply is a 500": then(answer(500, "proxy error")),
		"request dropped": drop, "request is a 502": answer(502, "bad gateway"),
	} {
		t.Run(name, func(t *testing.T) {
			everyVersion(t, func(w *world) {
				var armed atomic.Bool
				w.through(func(rw http.ResponseWriter, r *http.Request, forward http.Handler) {
					if isRegister(r) && armed.Swap(false) {
						fault(rw, r, forward)
					} else {
						forward.ServeHTTP(rw, r)
					}
				})
				for version, flags := range [][]string{nil, {"--force"}} {
					armed.Store(true)
					o := w.deploy(job{Type: "batch"}, flags...).is("completed").changed(true).at(uint64(version))
					equal(w.T, "the evaluation is known", o.Jobs[0].EvalID != "", true)
					equal(w.T, "the number of runs", len(w.allocs()), version+1)
				}
			})
		})
	}
}

func TestRaceWithAnotherWriter(t *testing.T) {
	w := current(t)
	w.deploy(job{}).is("healthy")
	var raced atomic.Bool
	w.through(func(rw http.ResponseWriter, r *http.Request, forward http.Handler) {
		if isRegister(r) && !raced.Swap(true) {
			tuned := w.live()
			tuned.TaskGroups[0].Tasks[0].Resources.MemoryMB = new(77)
			if _, _, err := w.agent.API.Jobs().Register(tuned, nil); err != nil {
				t.Error(err)
			}
		}
		forward.ServeHTTP(rw, r)
	})
	w.deploy(job{Task: env("2")}).is("healthy").at(2).says("planning again").warns(result.CodeResourcesPreserved)
	equal(t, "memory", *w.live().TaskGroups[0].Tasks[0].Resources.MemoryMB, 77)
}

func TestPermanent500IsNotRetried(t *testing.T) {
	w := current(t)
	// The plan passes, and then the real server refuses the register.
	proxy := w.through(func(rw http.ResponseWriter, r *http.Request, forward http.Handler) {
		if isRegister(r) {
			r = rewriteBody(r, `"Priority":51`, `"Priority":5100`)
		}
		forward.ServeHTTP(rw, r)
	})
	w.deploy(job{Job: "priority = 51"}).is("rejected/invalid-job").says("priority").wroteNothing()
	equal(t, "the number of writes", strings.Count(fmt.Sprint(proxy.Requests()), "PUT /v1/jobs}"), 1)
}

func TestRedirectIsNotFollowed(t *testing.T) {
	w := current(t)
	elsewhere := w.files()
	w.through(func(rw http.ResponseWriter, r *http.Request, _ http.Handler) {
		http.Redirect(rw, r, elsewhere.URL+"/login", http.StatusTemporaryRedirect)
	})
	w.deploy(job{}, "--token=a-secret-token").is("rejected/connection").says("redirects to")
	equal(t, "the number of requests to the other host", elsewhere.Hits("login"), 0)
}

func TestContactStaysLost(t *testing.T) {
	w := current(t)
	w.through(afterRegister(func(n int32) bool { return n > 6 }, drop))
	w.deploy(job{Update: `min_healthy_time = "4m"`}, "--contact-timeout=3s", "--rollback").is("unknown/contact-lost").changed(true).at(0).concludes("When last seen")
}
