// Package parallel runs work side by side. Go ends the process at a panic in
// any goroutine, with no report and with an exit code that would promise
// that nothing was written. So a panic is carried back to the goroutine that
// waits for the work, and from there to the entrypoint's one recover.
package parallel

import (
	"cmp"
	"context"
	"fmt"
	"runtime/debug"
	"slices"
)

// Each calls do for the items 0 to n-1, at most limit at a time.
func Each(n, limit int, do func(i int)) {
	InOrder(limit, make([][]int, n), do)
}

// FirstError is Each for work that can fail. Every item is done, and the error is that of the lowest that failed.
func FirstError(n, limit int, do func(i int) error) error {
	errs := make([]error, n)
	Each(n, limit, func(i int) { errs[i] = do(i) })
	return cmp.Or(errs...)
}

// Do calls all the functions at once.
func Do(work ...func()) {
	Each(len(work), len(work), func(i int) { work[i]() })
}

// InOrder calls do for each item once all the items in after[i] have ended, at
// most limit at a time, and lower numbers first. after must have no cycle.
// Once a call has panicked, no more are started.
func InOrder(limit int, after [][]int, do func(i int)) {
	type ending struct {
		item  int
		crash *crash
	}
	queue := newQueue(after)
	ended := make(chan ending)
	running := 0
	var firstCrash *crash
	for {
		for firstCrash == nil && running < limit && queue.hasReady() {
			item := queue.take()
			running++
			go func() { ended <- ending{item, catch(func() { do(item) })} }()
		}
		if running == 0 {
			break
		}
		last := <-ended
		running--
		queue.finish(last.item)
		firstCrash = cmp.Or(firstCrash, last.crash)
	}
	if firstCrash != nil {
		panic(firstCrash)
	}
}

// Await returns what work returns, or the cause of ctx's end if that comes first.
// It is for work that cannot be interrupted, which then goes on until the process exits.
func Await[T any](ctx context.Context, work func() (T, error)) (T, error) {
	var value, none T
	var err error
	ended := make(chan *crash, 1)
	go func() { ended <- catch(func() { value, err = work() }) }()
	select {
	case crash := <-ended:
		if crash != nil {
			panic(crash)
		}
		return value, err
	case <-ctx.Done():
		return none, context.Cause(ctx)
	}
}

// crash is a panic with the stack of the goroutine in which it began.
type crash struct{ text string }

func (c *crash) Error() string { return c.text }

// catch returns nil if work does not panic.
func catch(work func()) (caught *crash) {
	defer func() {
		if cause := recover(); cause != nil {
			caught = &crash{fmt.Sprintf("%v\n%s", cause, debug.Stack())}
		}
	}()
	work()
	return nil
}

// queue hands out items when everything that they come after has finished.
type queue struct {
	// ready is sorted.
	ready []int
	// unfinished counts, for each item, those that it still waits for.
	unfinished []int
	// followers lists, for each item, those that wait for it.
	followers [][]int
}

func newQueue(after [][]int) *queue {
	q := &queue{unfinished: make([]int, len(after)), followers: make([][]int, len(after))}
	for item, earlier := range after {
		q.unfinished[item] = len(earlier)
		if len(earlier) == 0 {
			q.ready = append(q.ready, item)
		}
		for _, other := range earlier {
			q.followers[other] = append(q.followers[other], item)
		}
	}
	return q
}

func (q *queue) hasReady() bool { return len(q.ready) > 0 }

func (q *queue) take() int {
	item := q.ready[0]
	q.ready = q.ready[1:]
	return item
}

func (q *queue) finish(item int) {
	for _, follower := range q.followers[item] {
		q.unfinished[follower]--
		if q.unfinished[follower] == 0 {
			at, _ := slices.BinarySearch(q.ready, follower)
			q.ready = slices.Insert(q.ready, at, follower)
		}
	}
}
