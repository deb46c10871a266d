package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
)

const twoAllocs = `[{"ID":"a"}, {"ID":"b"}]`

func TestDecodeAllocs(t *testing.T) {
	for body, want := range map[string][]string{twoAllocs: {"a", "b"}, "[]\n": nil, "null": nil} {
		allocs, err := decodeAllocs(strings.NewReader(body))
		var got []string
		for _, alloc := range allocs {
			got = append(got, alloc.ID)
		}
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("%q gave %v and %v, want %v", body, got, err, want)
		}
	}
}

// Part of a list could hide the allocation that has failed.
func TestAListThatIsCutShortIsAnError(t *testing.T) {
	for length := range len(twoAllocs) {
		allocs, err := decodeAllocs(strings.NewReader(twoAllocs[:length]))
		if err == nil || allocs != nil {
			t.Errorf("%q gave %d allocations and the error %v", twoAllocs[:length], len(allocs), err)
		}
	}
}

func TestAProxysAnswerIsNoList(t *testing.T) {
	if _, err := decodeAllocs(strings.NewReader(`{}`)); err == nil {
		t.Error("an object was taken for a list")
	}
	_, err := decodeAllocs(strings.NewReader("<html>"))
	if _, isSyntaxError := errors.AsType[*json.SyntaxError](err); !isSyntaxError {
		t.Errorf("a page gave %v, want a syntax error", err)
	}
}

func TestNoteIndex(t *testing.T) {
	for header, want := range map[string]uint64{"42": 42, "": 0} {
		meta := &api.QueryMeta{}
		noteIndex(context.WithValue(t.Context(), metaKey{}, meta), http.Header{"X-Nomad-Index": {header}})
		if meta.LastIndex != want {
			t.Errorf("the header %q gave the index %d, want %d", header, meta.LastIndex, want)
		}
	}
}
