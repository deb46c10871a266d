package deploy

import (
	"cmp"
	"fmt"
	"runtime/debug"
	"slices"

	"golang.org/x/sync/errgroup"
)

const defaultParallel = 16

// each runs do for n items that have no order.
func (d *Deployer) each(n int, do func(i int)) {
	d.inOrder(n, func(int, int) bool { return false }, do)
}

// inOrder runs do for each item as soon as all that it follows have ended, at
// most Parallel at a time, and lower numbers first. follows must have no cycle.
// A worker's panic goes to the caller, who can still write a report.
func (d *Deployer) inOrder(n int, follows func(i, earlier int) bool, do func(i int)) {
	var group errgroup.Group
	var waiting, running []int
	for i := range n {
		waiting = append(waiting, i)
	}
	ended := make(chan int)
	for len(waiting)+len(running) > 0 {
		next := slices.IndexFunc(waiting, func(i int) bool {
			blocks := func(earlier int) bool { return follows(i, earlier) }
			return !slices.ContainsFunc(running, blocks) && !slices.ContainsFunc(waiting, blocks)
		})
		if next < 0 || len(running) == cmp.Or(d.Parallel, defaultParallel) {
			at := slices.Index(running, <-ended)
			running = slices.Delete(running, at, at+1)
			continue
		}
		i := waiting[next]
		waiting, running = slices.Delete(waiting, next, next+1), append(running, i)
		group.Go(func() (err error) {
			defer func() {
				if cause := recover(); cause != nil {
					err = fmt.Errorf("%v\n%s", cause, debug.Stack())
				}
				ended <- i
			}()
			do(i)
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		panic(err)
	}
}
