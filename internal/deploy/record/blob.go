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
	"sync"
)

// Blob names a document that is kept in one variable or several, and never changes. The zero Blob names none.
type Blob struct {
	ID    string `json:"id,omitempty"`
	Parts int    `json:"parts,omitempty"`
	// Namespace is empty for a blob in the record's own.
	Namespace string `json:"namespace,omitempty"`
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

func newID() string { return strings.ToLower(rand.Text()[:12]) }

// folder starts the paths of a shelf's blobs in a namespace. Only specs are kept in any but the record's own.
func (s *Store) folder(on shelf, namespace string) string {
	if namespace != "" {
		return s.guestFolder()
	}
	return s.base + "/" + string(on) + "/"
}

func (s *Store) isPart(namespace, path string) bool {
	return strings.HasPrefix(path, s.folder(specs, namespace)) || strings.HasPrefix(path, s.folder(jobLists, namespace))
}

func (s *Store) partPaths(on shelf, blob Blob) (paths []string) {
	for part := range blob.Parts {
		paths = append(paths, fmt.Sprintf("%s%s-%d", s.folder(on, blob.Namespace), blob.ID, part))
	}
	return paths
}

// putBlob stores a value as JSON, gzipped, in base64. It returns blob with the number of its parts.
func putBlob[T any](ctx context.Context, s *Store, on shelf, blob Blob, value T) (Blob, error) {
	packed, err := pack(s, value)
	if err != nil {
		return Blob{}, err
	}
	parts := slices.Collect(slices.Chunk(packed, partSize))
	blob.Parts = len(parts)
	for i, path := range s.partPaths(on, blob) {
		if err := s.cluster.PutRecord(ctx, s.in(blob.Namespace), path, map[string]string{dataItem: string(parts[i])}); err != nil {
			return Blob{}, err
		}
	}
	return blob, nil
}

// packer is shared by all that a store writes, as its tables take most of a megabyte.
type packer struct {
	mu   sync.Mutex
	gzip *gzip.Writer
}

func pack[T any](s *Store, value T) ([]byte, error) {
	s.packer.mu.Lock()
	defer s.packer.mu.Unlock()
	var packed bytes.Buffer
	s.packer.gzip.Reset(&packed)
	err := errors.Join(json.NewEncoder(s.packer.gzip).Encode(value), s.packer.gzip.Close())
	return base64.StdEncoding.AppendEncode(nil, packed.Bytes()), err
}

// errGone is the error of a blob that has been removed.
var errGone = errors.New("is gone")

func getBlob[T any](ctx context.Context, s *Store, on shelf, blob Blob) (value T, _ error) {
	packed, err := s.fetch(ctx, on, blob)
	if err != nil {
		return value, err
	}
	return unpack[T](s, packed)
}

// fetch returns a blob's parts as one text.
func (s *Store) fetch(ctx context.Context, on shelf, blob Blob) (string, error) {
	var text strings.Builder
	for _, path := range s.partPaths(on, blob) {
		variable, err := s.cluster.Variable(ctx, s.in(blob.Namespace), path)
		if err != nil {
			return "", err
		}
		if variable.Items[dataItem] == "" {
			return "", fmt.Errorf("the variable %s %w", path, errGone)
		}
		text.WriteString(variable.Items[dataItem])
	}
	return text.String(), nil
}

func unpack[T any](s *Store, packed string) (value T, _ error) {
	unpacked, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(packed)))
	if err == nil {
		err = json.NewDecoder(io.LimitReader(unpacked, maxDocument)).Decode(&value)
	}
	if err != nil {
		return value, s.damaged(err)
	}
	return value, nil
}
