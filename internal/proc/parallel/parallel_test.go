package parallel

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestInOrderRunsAnItemAfterThoseItFollows(t *testing.T) {
	var order []int
	InOrder(1, [][]int{{2}, {}, {}, {0, 1}}, func(i int) { order = append(order, i) })
	if want := []int{1, 2, 0, 3}; !slices.Equal(order, want) {
		t.Errorf("the order was %v, want %v", order, want)
	}
}

func panicOf(work func()) (text string) {
	defer func() { text = fmt.Sprint(recover()) }()
	work()
	return ""
}

func TestAPanicReachesTheCallerAndStartsNothingMore(t *testing.T) {
	started := 0
	text := panicOf(func() {
		Each(3, 1, func(int) {
			started++
			panic("a bug")
		})
	})
	if !strings.Contains(text, "a bug") || !strings.Contains(text, "parallel_test.go") {
		t.Errorf("the panic lacks its cause or its stack: %s", text)
	}
	if started != 1 {
		t.Errorf("%d items were started", started)
	}
}

func TestAwaitPassesOnAPanic(t *testing.T) {
	text := panicOf(func() { _, _ = Await(t.Context(), func() (int, error) { panic("a bug") }) })
	if !strings.Contains(text, "a bug") {
		t.Errorf("the panic was %s", text)
	}
}

func TestAwaitGivesWayToTheContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	_, err := Await(ctx, func() (int, error) {
		cancel()
		<-t.Context().Done()
		return 1, nil
	})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("the error is %v", err)
	}
}
