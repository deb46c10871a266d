package record

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// Blob names a document that is kept in one variable or several, and never changes. The zero Blob names none.
type Blob struct {
	ID    string `json:"id,omitempty"`
	Parts int    `json:"parts,omitempty"`
}

// shelf is the part of a record's path under which one kind of blob is kept.
type shelf string

const (
	jobLists shelf = "jobs"
	// specs are apart, since a job may hold credentials and so a policy may tell the two apart.
	specs shelf = "specs"
)

const (
	// partSize leaves room for the item's key in a variable's 64 KiB.
	partSize = 60_000
	dataItem = "data"
	// maxDocument bounds what a damaged blob can unpack to.
	maxDocument = 256 << 20
)

func (s *Store) partPaths(on shelf, blob Blob) (paths []string) {
	for part := range blob.Parts {
		paths = append(paths, fmt.Sprintf("%s/%s/%s-%d", s.base, on, blob.ID, part))
	}
	return paths
}

// putBlob stores a value as JSON, gzipped, in base64.
func putBlob[T any](ctx context.Context, s *Store, on shelf, value T) (Blob, error) {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	if err := errors.Join(json.NewEncoder(packer).Encode(value), packer.Close()); err != nil {
		return Blob{}, err
	}
	parts := slices.Collect(slices.Chunk(base64.StdEncoding.AppendEncode(nil, packed.Bytes()), partSize))
	blob := Blob{ID: strings.ToLower(rand.Text()[:12]), Parts: len(parts)}
	for i, path := range s.partPaths(on, blob) {
		if err := s.cluster.PutRecord(ctx, s.at, path, map[string]string{dataItem: string(parts[i])}); err != nil {
			return Blob{}, err
		}
	}
	return blob, nil
}

// errGone is the error of a blob that has been removed.
var errGone = errors.New("is gone")

func getBlob[T any](ctx context.Context, s *Store, on shelf, blob Blob) (value T, _ error) {
	var text strings.Builder
	for _, path := range s.partPaths(on, blob) {
		variable, err := s.cluster.Variable(ctx, s.at, path)
		if err != nil {
			return value, err
		}
		if variable.Items[dataItem] == "" {
			return value, fmt.Errorf("the variable %s %w", path, errGone)
		}
		text.WriteString(variable.Items[dataItem])
	}
	unpacked, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(text.String())))
	if err == nil {
		err = json.NewDecoder(io.LimitReader(unpacked, maxDocument)).Decode(&value)
	}
	if err != nil {
		return value, s.damaged(err)
	}
	return value, nil
}
