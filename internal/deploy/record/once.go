package record

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/nomaddeploy/nomad-deploy/internal/cluster"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// OnceMemory is what a name knows of its once jobs in one namespace. It is kept in that
// namespace, so every run of the name finds it, whichever namespace has that run's record.
type OnceMemory struct {
	// Ran has the fingerprints that have completed, oldest first.
	Ran []string
	// Attempts has those that a run was about to start, and whose end no run has seen, oldest first.
	Attempts []Attempt
}

// Attempt is written down before a once job is registered.
type Attempt struct {
	Fingerprint string `json:"fingerprint"`
	// Over is the modify index of the version that the register would replace, or 0.
	Over uint64 `json:"over"`
}

const (
	attemptsItem = "attempts"
	// keptAttempts bounds Attempts, which shares one variable with Ran.
	keptAttempts = 200
)

// AttemptAt returns the open attempt with any of the fingerprints.
func (m OnceMemory) AttemptAt(fingerprints []string) (Attempt, bool) {
	i := slices.IndexFunc(m.Attempts, func(a Attempt) bool { return slices.Contains(fingerprints, a.Fingerprint) })
	if i < 0 {
		return Attempt{}, false
	}
	return m.Attempts[i], true
}

// HasRun reports whether a once job with any of the fingerprints has completed.
func (m OnceMemory) HasRun(fingerprints []string) bool {
	return Record{Ran: m.Ran}.HasRun(fingerprints)
}

// WithAttempt returns the memory with an attempt as the newest.
func (m OnceMemory) WithAttempt(attempt Attempt) OnceMemory {
	m.Attempts = append(m.WithoutAttempt(attempt.Fingerprint).Attempts, attempt)
	m.Attempts = m.Attempts[max(0, len(m.Attempts)-keptAttempts):]
	return m
}

// WithoutAttempt returns the memory after an attempt has ended, or has never begun.
func (m OnceMemory) WithoutAttempt(fingerprint string) OnceMemory {
	m.Attempts = slices.DeleteFunc(slices.Clone(m.Attempts), func(a Attempt) bool { return a.Fingerprint == fingerprint })
	return m
}

// WithRun returns the memory with a fingerprint as completed.
func (m OnceMemory) WithRun(fingerprint string) OnceMemory {
	m.Ran = Record{Ran: m.Ran}.WithRun(fingerprint).Ran
	return m.WithoutAttempt(fingerprint)
}

func (s *Store) oncePath() string { return s.base + "/once" }

func (s *Store) onceMemoryIn(namespace string, items map[string]string) (OnceMemory, error) {
	memory := OnceMemory{Ran: strings.Fields(items[ranItem])}
	if text := items[attemptsItem]; text != "" {
		if err := json.Unmarshal([]byte(text), &memory.Attempts); err != nil {
			return memory, result.Refusef(result.CodeRecord,
				"the item %q of the variable %s in the namespace %q is damaged: %v. Restore it, or remove that item.", attemptsItem, s.oncePath(), namespace, err)
		}
	}
	return memory, nil
}

// OnceMemory reads the memory of a namespace.
func (s *Store) OnceMemory(ctx context.Context, namespace string) (OnceMemory, error) {
	variable, err := s.cluster.Variable(ctx, s.in(namespace), s.oncePath())
	if err != nil {
		return OnceMemory{}, err
	}
	return s.onceMemoryIn(namespace, variable.Items)
}

// EditOnceMemory changes the memory of a namespace. It loses no change of a run that has another record, and so another lock.
func (s *Store) EditOnceMemory(ctx context.Context, namespace string, change func(OnceMemory) OnceMemory) error {
	// Many jobs of one run would otherwise keep turning each other's writes down.
	s.editingOnce.Lock()
	defer s.editingOnce.Unlock()
	return s.cluster.EditRecord(ctx, s.in(namespace), s.oncePath(), func(items map[string]string) error {
		memory, err := s.onceMemoryIn(namespace, items)
		memory = change(memory)
		// The item stays even when it is empty, so that only Forget needs the right to delete the variable.
		items[ranItem] = strings.Join(memory.Ran, " ")
		delete(items, attemptsItem)
		if len(memory.Attempts) > 0 {
			// An Attempt is a plain JSON value.
			text, _ := json.Marshal(memory.Attempts)
			items[attemptsItem] = string(text)
		}
		return err
	})
}

// ForgetOnceJobs deletes the memory in each namespace that the record has had a job in. It is for a name that is purged as a whole.
func (s *Store) ForgetOnceJobs(ctx context.Context) error {
	for namespace := range s.namespaces {
		if err := s.cluster.DeleteRecord(ctx, s.in(namespace), s.oncePath()); err != nil && !cluster.Is(err, cluster.Denied) {
			return err
		}
	}
	return nil
}
