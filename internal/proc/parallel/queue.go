package parallel

import "slices"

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
