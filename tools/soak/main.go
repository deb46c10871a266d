// Command soak plays seeded random sequences of deploys, rollbacks and changes by
// hand against real agents, with a name and without. After every step it compares
// what Nomad runs with a model of what the user meant. It imports none of the
// program's packages, and reads none of its marks. Run it with `make soak`.
package main

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"syscall"
	"time"
)

func main() {
	s := soak{out: os.Stdout}
	flag.StringVar(&s.program, "program", "bin/nomad-deploy", "the build to try")
	flag.Uint64Var(&s.firstSeed, "seed", rand.Uint64N(1e9), "the seed of the first sequence; each further sequence takes the next number")
	flag.IntVar(&s.steps, "steps", 1000, "start no more sequences once this many steps are played or under way")
	flag.IntVar(&s.clusters, "clusters", 10, "how many sequences to play side by side, each on a cluster of its own")
	flag.DurationVar(&s.shrinkFor, "shrink", 2*time.Minute, "how long to spend on shortening a sequence that breaks a promise")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := s.run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "soak:", err)
		os.Exit(1)
	}
}
