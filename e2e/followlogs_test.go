package e2e

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/nomaddeploy/nomad-deploy/test/nomadtest"
)

func TestOutputIsPrintedAsItComes(t *testing.T) {
	bothVersions(t, func(w *world) {
		// The secret is written in two parts, and the last line has no end.
		script := `echo first; echo "::add-mask::x ##[error]y" >&2; printf %.6s "$KEY"; until test -e ` + w.path("go") + `; do sleep 0.2; done; ` +
			`echo "$KEY" | cut -c7-; printf last`
		w.env["DEPLOY_SECRET_KEY"] = "a-secret-in-halves"
		manifest := w.manifest(w.listed("migrate", job{Type: "batch", Script: script}, "secrets: KEY"))
		p := w.start("deploy", manifest).until("main stdout | first")
		w.write("go", "")
		w.run("deploy", manifest, "--follow-logs=false").is("completed").hides("| first")
		o := p.wait().is("completed").says("main stdout | ***", "main stdout | last", "main stderr | ").hides("a-secr", "in-halves", "##[error]")
		equal(w.T, "how often the first line was printed", strings.Count(o.log, "| first"), 1)
		w.run("deploy", manifest).is("completed").hides("| first")
	})
}

func TestAServicesOutputIsFollowedOnRequestAndWithinBounds(t *testing.T) {
	w := current(t)
	w.deploy(job{Script: "echo starting; " + sleep}).is("healthy").hides("| starting")
	flood := "head -c 20000 /dev/zero | tr '\\0' x; echo; yes $(seq -s . 100) | head -n 20000; " + sleep
	w.quiet = true
	o := w.deploy(job{Count: "6", Script: flood, Update: "max_parallel = 6\nmin_healthy_time = \"4s\""}, "--follow-logs=true").is("healthy").
		says("only the first 5 allocations", "a line of over 16", "no more output is shown")
	equal(t, "the log's being under 6 MB", len(o.log) < 6<<20, true)
}

func TestALostConnectionRepeatsNoOutput(t *testing.T) {
	w := current(t)
	target := must(url.Parse(w.agent.Address))(t)
	forward := httputil.NewSingleHostReverseProxy(target)
	forward.ErrorLog = log.New(io.Discard, "", 0)
	proxy := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("follow") == "true" {
			ctx, cancel := context.WithTimeout(r.Context(), time.Second)
			defer cancel()
			r = r.WithContext(ctx)
		}
		forward.ServeHTTP(rw, r)
	}))
	t.Cleanup(proxy.Close)
	w.env["NOMAD_ADDR"] = proxy.URL
	o := w.deploy(job{Type: "batch", Script: "for i in 1 2 3 4 5 6 7 8; do echo line $i; sleep 0.5; done"}).is("completed").says("connection for a task's output was lost")
	for i := range 8 {
		equal(t, fmt.Sprint("how often line ", i+1, " was printed"), strings.Count(o.log, fmt.Sprint("| line ", i+1)), 1)
	}
}

func TestATokenThatMayNotReadLogsCostsANote(t *testing.T) {
	w := online(t, nomadtest.Options{ACL: true})
	w.env["NOMAD_TOKEN"] = w.token(capabilities("submit-job", "read-job"))
	o := w.deploy(job{Type: "batch", Script: "echo hello"}).is("completed").hides("| hello")
	equal(t, "the notes", strings.Count(o.log, "the token lacks read-logs"), 1)
}

func TestTheEndOfLongOutputAndOfAProgressBarIsShown(t *testing.T) {
	w := current(t)
	w.quiet = true
	script := `for i in $(seq 400); do printf "bar $i\r" >&2; done; echo >&2; yes $(seq -s . 1000) | head -n 400; echo RESULT 42`
	o := w.deploy(job{Type: "batch", Script: script}).is("completed").says("is left out, after 1 MB", "| RESULT 42", "| bar 400")
	equal(t, "the bar's being shown less than 10 times", strings.Count(o.log, "| bar ") < 10, true)
}
