package main

import (
	"fmt"
	"net/http"
	"runtime"
	"strings"
	"time"

	"github.com/nomaddeploy/nomad-deploy/test/fixture"
	"github.com/nomaddeploy/nomad-deploy/test/nomadtest"
)

// images needs docker-registry. Each image is in a repository of its own, as each then takes its own handshake.
func (b *bench) images() {
	const count, delay = 50, 100 * time.Millisecond
	const user, password = "robot", "password"
	registry := must(nomadtest.StartRegistry(b.ctx, user, password))
	defer registry.Stop()
	proxy := nomadtest.NewProxy("http://"+registry.Host, delayedBy(delay))
	defer proxy.Close()
	var tasks string
	for i := range count {
		name := fmt.Sprintf("app%d:1", i)
		must(0, registry.Push(b.ctx, name, fixture.Image(runtime.GOARCH, name, nil)))
		tasks += fmt.Sprintf("task \"t%d\" {\ndriver = \"docker\"\nconfig {\nimage = \"%s/%s\"\nauth {\nusername = %q\npassword = %q\n}\n}\n}\n",
			i, strings.TrimPrefix(proxy.URL, "http://"), name, user, password)
	}
	file := b.write("job.hcl", "job \"j\" {\ngroup \"g\" {\n"+tasks+"}\n}")
	ours, skipped := b.race(5,
		func(int) run { return run{args: []string{b.program, "check", "--images=strict", file}} },
		func(int) run { return run{args: []string{b.program, "check", "--images=skip", file}} })
	row("`check` of 50 images behind a login, at 100 ms a request, median of 5", seconds(ours), "with `images: skip`: "+seconds(skipped), "2 s", ours <= 2*time.Second)
}

// delayedBy stands for a long way to the server.
func delayedBy(delay time.Duration) nomadtest.Fault {
	return func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		time.Sleep(delay)
		forward.ServeHTTP(w, r)
	}
}
