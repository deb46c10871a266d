package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"time"
)

func (b *bench) probes() {
	site := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer site.Close()
	address := b.agent().Address
	deploy := func(name string, flags ...string) func(int) run {
		return func(i int) run {
			return run{address: address, args: append([]string{b.program, "deploy", b.mockJob(fmt.Sprint(name, i), 1, healthyInTwoSeconds)}, flags...)}
		}
	}
	with, without := b.race(9, deploy("with", "--verify-url", site.URL), deploy("without"))
	row("A deploy with a passing probe, median of 9", seconds(with), "without: "+seconds(without), "under 1 s more", with-without < time.Second)
	b.manyProbes()
}

// manyProbes has mock tasks, which listen nowhere. So each allocation's port goes into a URL of one slow server.
func (b *bench) manyProbes() {
	const count, delay = 1000, 50 * time.Millisecond
	var mu sync.Mutex
	var open, peak int
	asked := map[string]bool{}
	site := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		mu.Lock()
		open++
		peak, asked[r.URL.Path] = max(peak, open), true
		mu.Unlock()
		time.Sleep(delay)
		mu.Lock()
		open--
		mu.Unlock()
	}))
	defer site.Close()
	agent := b.agent()
	b.cleanups = append(b.cleanups, agent.Kill) // Mock tasks are not worth stopping one by one.
	file := b.mockJob("large", count, "network {\nport \"http\" {}\n}\nupdate {\nmax_parallel = 1000\nmin_healthy_time = \"1s\"\n}")
	deploy := []string{b.program, "deploy", file}
	b.measure(run{address: agent.Address, args: deploy})
	without := b.measure(run{address: agent.Address, args: deploy}).wall
	with := b.measure(run{address: agent.Address, args: append(deploy, "--verify-url", site.URL+"/${endpoint.http}")}).wall
	row("An unchanged job of 1,000 allocations, each probed at 50 ms an answer",
		fmt.Sprintf("%s, %d probed, %d at once", seconds(with), len(asked), peak), "without: "+seconds(without), "all, and 32 at once", len(asked) == count && peak <= 32)
}
