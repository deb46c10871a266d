package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/test/nomadtest"
)

// placement needs more nodes than a machine can run, so a proxy lists copies of
// a real agent's one node, and sends requests about a copy to the original.
func (b *bench) placement() {
	agent := b.agent()
	stubs, _, err := agent.API.Nodes().List(&api.QueryOptions{Params: map[string]string{"resources": "true"}})
	original := must(stubs, err)[0]
	for i := 2; i <= 1000; i++ {
		stub := *original
		stub.ID, stub.Name = fmt.Sprintf("%08d%s", i, original.ID[8:]), fmt.Sprint("node-", i)
		stubs = append(stubs, &stub)
	}
	list := must(json.Marshal(stubs))
	var atServer atomic.Int64
	proxy := nomadtest.NewProxy(agent.Address, func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		defer func(began time.Time) { atServer.Add(int64(time.Since(began))) }(time.Now())
		if r.URL.Path == "/v1/nodes" {
			_, _ = w.Write(list)
			return
		}
		if rest, ok := strings.CutPrefix(r.URL.Path, "/v1/node/"); ok {
			r.URL.Path = "/v1/node/" + original.ID + rest[len(original.ID):]
		}
		forward.ServeHTTP(w, r)
	})
	defer proxy.Close()

	job := b.mockJob("web", 1, "")
	for _, asked := range []int{3, 1000} {
		script := b.write("place.star", fmt.Sprintf(`
def place(request, candidates):
    if len(candidates) != 1000:
        fail(len(candidates))
    shortlist = sorted(candidates, key = lambda n: (len(n.name), n.name))[:%d]
    set_target(max(shortlist, key = lambda n: get_node_resources(n.name).memory_free_mb).name)
`, asked))
		const runs = 5
		var whole, own []time.Duration
		before := len(proxy.Requests())
		for range runs {
			atServer.Store(0)
			wall := b.measure(run{address: proxy.URL, args: []string{b.program, "plan", "--script", script, job}}).wall
			whole, own = append(whole, wall), append(own, wall-time.Duration(atServer.Load()))
		}
		requests := len(slices.DeleteFunc(proxy.Requests()[before:], func(r nomadtest.Request) bool {
			return !strings.HasPrefix(r.Path, "/v1/node/") && !strings.HasPrefix(r.Path, "/v1/client/")
		}))
		row(fmt.Sprintf("`plan` over 1,000 candidates, whose script asks about %d: our own time, median of 5", asked),
			fmt.Sprintf("%s (%s with Nomad's)", seconds(median(own)), seconds(median(whole))), "", "1 s", median(own) < time.Second)
		row("The same: requests about single nodes", fmt.Sprint(float64(requests)/runs), "", fmt.Sprint(asked), requests == runs*asked)
	}
}
