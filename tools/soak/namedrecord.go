package main

import (
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"
)

// storedRecord is a name's variables, read as docs/record-format.md describes them.
type storedRecord struct {
	releases []storedRelease
	// webSpecs has the kept specs of the job with the secret.
	webSpecs []*api.Job
	// paths has every variable of the name, and the owners' variables that list it.
	paths []string
	// unnamed has the lists of jobs and the specs that the head does not lead to.
	unnamed []string
	// damage is set if the head leads to something that cannot be read.
	damage error
}

type storedRelease struct {
	Number         int
	Status, Commit string
	Restores       int
	Jobs           blob
}

func (r storedRelease) String() string {
	return fmt.Sprintf("{%d %s %s, restores %d}", r.Number, r.Status, r.Commit, r.Restores)
}

type blob struct {
	ID    string
	Parts int
}

func (r storedRecord) latest() int {
	if len(r.releases) == 0 {
		return 0
	}
	return r.releases[len(r.releases)-1].Number
}

func (w *namedWorld) recordPath() string { return "nomad-deploy/" + w.name + "/~/" }

func (w *namedWorld) readRecord() (r storedRecord, _ error) {
	variables, err := w.readVariables(w.recordPath())
	if err != nil {
		return r, err
	}
	owners, err := w.readVariables("nomad-deploy/~owners/")
	if err != nil {
		return r, err
	}
	for path, items := range owners {
		if job, isOwner := items[strings.TrimSuffix(w.recordPath(), "/")]; isOwner {
			r.paths = append(r.paths, fmt.Sprintf("~owners/%s (%s)", path, job))
		}
	}
	reader := blobReader{variables: variables, read: []string{"head", "lock"}}
	r.damage = r.follow(&reader, w.jobs[web].jobID)
	for path := range variables {
		r.paths = append(r.paths, path)
		if !slices.Contains(reader.read, path) {
			r.unnamed = append(r.unnamed, path)
		}
	}
	return r, nil
}

// follow reads all that the head leads to.
func (r *storedRecord) follow(reader *blobReader, webID string) error {
	head, exists := reader.variables["head"]
	if !exists {
		return nil
	}
	if err := json.Unmarshal([]byte(head["releases"]), &r.releases); err != nil {
		return err
	}
	for _, release := range r.releases {
		jobs, err := readBlob[[]struct{ Spec blob }](reader, "jobs", release.Jobs)
		if err != nil {
			return err
		}
		for _, job := range jobs {
			spec, err := readBlob[*api.Job](reader, "specs", job.Spec)
			if err != nil {
				return err
			}
			if spec != nil && *spec.ID == webID {
				r.webSpecs = append(r.webSpecs, spec)
			}
		}
	}
	return nil
}

// readVariables returns the items of each variable under a prefix, by the rest of its path.
func (w *namedWorld) readVariables(prefix string) (map[string]api.VariableItems, error) {
	listed, _, err := w.api.Variables().PrefixList(prefix, nil)
	if err != nil {
		return nil, err
	}
	variables := map[string]api.VariableItems{}
	for _, stub := range listed {
		variable, _, err := w.api.Variables().Peek(stub.Path, nil)
		if err != nil {
			return nil, err
		}
		if variable != nil {
			variables[strings.TrimPrefix(stub.Path, prefix)] = variable.Items
		}
	}
	return variables, nil
}

// blobReader notes which variables it has read.
type blobReader struct {
	variables map[string]api.VariableItems
	read      []string
}

// readBlob returns the zero value for the zero blob.
func readBlob[T any](reader *blobReader, shelf string, b blob) (value T, _ error) {
	if b.Parts == 0 {
		return value, nil
	}
	var text strings.Builder
	for part := range b.Parts {
		path := fmt.Sprintf("%s/%s-%d", shelf, b.ID, part)
		reader.read = append(reader.read, path)
		text.WriteString(reader.variables[path]["data"])
	}
	unpacked, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(text.String())))
	if err != nil {
		return value, fmt.Errorf("%s/%s: %w", shelf, b.ID, err)
	}
	err = json.NewDecoder(unpacked).Decode(&value)
	return value, err
}
