package record

import (
	"context"
	"encoding/json"
	"sync"

	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
)

// listReader reads the lists of jobs of one record. They may be fetched side by side, but it unpacks one at a time.
// Most of an entry's size is in what its file said, which seldom changes, so equal texts share one value.
type listReader struct {
	store *Store

	mu     sync.Mutex
	saidBy map[string]jobspec.Sizes
}

func (s *Store) newListReader() *listReader {
	return &listReader{store: s, saidBy: map[string]jobspec.Sizes{}}
}

// entry is a stored Job whose Said is still text.
type entry struct {
	Job
	Said json.RawMessage `json:"said"`
}

func (r *listReader) read(ctx context.Context, list Blob) ([]Job, error) {
	s := r.store
	packed, err := s.fetch(ctx, jobLists, list)
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	entries, err := unpack[[]entry](s, packed)
	if err != nil {
		return nil, err
	}
	jobs := make([]Job, len(entries))
	for i, entry := range entries {
		said, isKnown := r.saidBy[string(entry.Said)]
		if !isKnown && len(entry.Said) > 0 {
			if err := json.Unmarshal(entry.Said, &said); err != nil {
				return nil, s.damaged(err)
			}
			r.saidBy[string(entry.Said)] = said
		}
		jobs[i] = entry.Job
		jobs[i].Said = said
	}
	return s.spelling.resolvedJobs(jobs), nil
}

func (s *Store) putJobs(ctx context.Context, jobs []Job) (Blob, error) {
	return putBlob(ctx, s, jobLists, Blob{ID: newID()}, s.spelling.storedJobs(jobs))
}
