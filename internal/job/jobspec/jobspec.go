// Package jobspec turns job files and variables into jobs, with source
// positions. For the same input it gives the job that the Nomad CLI gives.
package jobspec

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// Options is what a job file can see besides its own text.
type Options struct {
	// Dir is where the relative paths of file() start.
	Dir string
	// Beside, if set, is where such a path starts if Dir does not have it: the job file's own directory.
	Beside string
	// Root, if set, is a directory that file() cannot leave.
	Root string
	// Env, VarFiles and Vars give variables their values, in rising precedence.
	// Names that the file does not declare are ignored; see Spec.Declared.
	Env      map[string]string
	VarFiles []*VarFile
	Vars     map[string]string
	// NameOnly asks for no more than the ID, type, namespace and region, so that
	// a job can be found without the variables that it was deployed with.
	NameOnly bool
	// OnValue, if set, is called for every string and number within every value that a declared
	// variable is given, by any route, even if another value wins or the parse then fails. path has
	// the variable's name, and then the map keys that lead to the text. It may hear of a text twice.
	OnValue func(path []string, text string)
	// OnRead, if set, is told of each file that file() reads, perhaps from another goroutine.
	OnRead func(path string)
}

// Spec is a parsed job file. Job is not canonicalized, so it still shows what
// the file left unset.
type Spec struct {
	// Job is changed only through Edit.
	Job  *api.Job
	File string
	// Submission is the source to store with the job, or nil if that no longer describes it.
	Submission *api.JobSubmission
	// Declared lists the file's variables.
	Declared []string

	lines map[Path]int
	// textStarts has the place of the first line of each template whose lines are those of a file.
	textStarts map[Path]result.Place
	source     []byte
}

// Path names a part of a job by Go field names and indexes, as in
// "TaskGroups.0.Tasks.1.Driver". The empty path is the job.
type Path string

// Field returns the path of a field of p.
func (p Path) Field(name string) Path {
	if p == "" {
		return Path(name)
	}
	return p + "." + Path(name)
}

// Item returns the path of an element of the list in a field of p.
func (p Path) Item(name string, i int) Path { return p.Field(fmt.Sprintf("%s.%d", name, i)) }

// Place returns where the file defines p, or else the nearest part around it.
func (s *Spec) Place(p Path) result.Place {
	for {
		if line, ok := s.lines[p]; ok || p == "" {
			return result.Place{File: s.File, Line: line}
		}
		p = p[:max(0, strings.LastIndexByte(string(p), '.'))]
	}
}

// Parse reads one job, as HCL2 (native or JSON syntax) or as the API's JSON.
// The Spec is nil if a finding is an error. Parse each file only once:
// functions such as uuidv4() answer differently every time.
// It has no limit of time or memory, so users' files go through an Evaluator.
func Parse(file string, data []byte, opts Options) (*Spec, result.Findings) {
	return parseJob(file, data, opts, localHost{opts.OnValue, opts.OnRead})
}

func parseJob(file string, data []byte, opts Options, host host) (*Spec, result.Findings) {
	src, findings := prepare(file, data)
	if findings.Refused() {
		return nil, findings
	}
	spec := &Spec{File: file, lines: map[Path]int{}, textStarts: map[Path]result.Place{}, source: data}
	if isJSON(src) && !isHCLJSON(src) {
		findings = parseAPIJSON(spec, src)
	} else {
		findings = parseHCL(spec, src, opts, host)
	}
	if findings.Refused() {
		return nil, findings
	}
	return spec, append(findings, placeholders(spec, src)...)
}

func isJSON(src []byte) bool { return bytes.HasPrefix(bytes.TrimSpace(src), []byte("{")) }

// Clone returns a deep copy of job, as Nomad would receive it.
func Clone(job *api.Job) *api.Job {
	var clone api.Job
	data, err := json.Marshal(job)
	if err == nil {
		err = json.Unmarshal(data, &clone)
	}
	if err != nil {
		// Every job comes from Parse or from Nomad, and both yield only JSON values.
		panic(fmt.Sprintf("job does not survive JSON: %v", err))
	}
	return &clone
}

// Canonical returns a copy of job with every default filled in.
func Canonical(job *api.Job) *api.Job {
	clone := Clone(job)
	clone.Canonicalize()
	return clone
}

// Task returns a group's task of that name, or nil.
func Task(group *api.TaskGroup, name string) *api.Task {
	if i := slices.IndexFunc(group.Tasks, func(t *api.Task) bool { return t.Name == name }); i >= 0 {
		return group.Tasks[i]
	}
	return nil
}

// Stored returns a Spec for a job that Nomad holds, ready to be submitted again.
func Stored(live *api.Job) *Spec {
	job := Clone(live)
	job.Stop, job.Stable, job.VersionTag = nil, nil, nil
	return &Spec{Job: job}
}
