package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

// soak hands sequences to clusters until enough steps are played.
type soak struct {
	program   string
	firstSeed uint64
	steps     int
	clusters  int
	shrinkFor time.Duration
	out       io.Writer

	// mu guards out and the fields below.
	mu          sync.Mutex
	sequences   int
	underWay    int
	played      int
	playedNamed int
	abandoned   int
	// broken counts the violations of each check, by its name.
	broken map[string]int
}

// run returns an error if a promise was broken, or if the sequences could not be played.
func (s *soak) run(ctx context.Context) error {
	began := time.Now()
	s.broken = map[string]int{}
	fmt.Fprintf(s.out, "Trying %s from seed %d.\n", s.program, s.firstSeed)
	group, ctx := errgroup.WithContext(ctx)
	for range s.clusters {
		group.Go(func() error { return s.work(ctx) })
	}
	err := group.Wait()
	fmt.Fprintf(s.out, "%d steps (%d of named releases) in %d sequences, of which %d were abandoned, in %s.\n",
		s.played, s.playedNamed, s.sequences, s.abandoned, time.Since(began).Round(time.Second))
	for _, name := range slices.Sorted(maps.Keys(s.broken)) {
		err = errors.Join(err, fmt.Errorf("%q was broken in %d sequences", name, s.broken[name]))
	}
	return err
}

// work plays one sequence after another on a cluster of its own.
func (s *soak) work(ctx context.Context) error {
	seed, more := s.nextSeed()
	if !more {
		return nil
	}
	c, err := startCluster(ctx)
	if err != nil {
		return err
	}
	defer c.Stop()
	for more {
		err := s.try(ctx, c, generate(seed))
		if err != nil {
			return fmt.Errorf("seed %d: %w", seed, err)
		}
		seed, more = s.nextSeed()
	}
	return nil
}

func (s *soak) nextSeed() (seed uint64, more bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.played+s.underWay*sequenceLength >= s.steps {
		return 0, false
	}
	seed = s.firstSeed + uint64(s.sequences)
	s.sequences++
	s.underWay++
	return seed, true
}

// try plays a sequence and reports how it ended. Only the first violation of each check is shortened.
func (s *soak) try(ctx context.Context, c *cluster, seq sequence) error {
	end, err := play(ctx, c, s.program, seq)
	if err != nil {
		return err
	}
	s.record(seq, end)
	if end.violation == nil {
		return nil
	}
	v := *end.violation
	if s.countViolation(v) == 1 {
		v = s.shorten(ctx, c, v)
	}
	s.print(v)
	return nil
}

func (s *soak) shorten(ctx context.Context, c *cluster, v violation) violation {
	ctx, cancel := context.WithTimeout(ctx, s.shrinkFor)
	defer cancel()
	return shrink(v, func(shorter sequence) (ending, error) { return play(ctx, c, s.program, shorter) })
}

func (s *soak) record(seq sequence, end ending) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.underWay--
	s.played += end.played
	if seq.shape.isNamed {
		s.playedNamed += end.played
	}
	if end.abandoned != nil {
		s.abandoned++
	}
	fmt.Fprintf(s.out, "seed %d, %s: %s\n", seq.seed, seq.shape, end)
}

// countViolation returns how many sequences have broken the same check, with this one.
func (s *soak) countViolation(v violation) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.broken[v.check]++
	return s.broken[v.check]
}

func (s *soak) print(v violation) {
	s.mu.Lock()
	defer s.mu.Unlock()
	fmt.Fprintln(s.out, v)
}
