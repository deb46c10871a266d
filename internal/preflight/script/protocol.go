package script

import (
	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/nodes/node"
)

// The parent writes one task, and then an answer to each question. The child
// writes messages, of which the last has an ending. All are lines of JSON.

const (
	checkFunction = "check"
	placeFunction = "place"
)

// task is one call of a script. With no Function it only loads the script.
type task struct {
	File, Source string
	Function     string

	Job *api.Job

	Request    Request
	Need       node.Need
	Candidates []Candidate
}

// Request is the first argument of place.
type Request struct {
	Job   string `json:"job"`
	Group string `json:"group"`
	Type  string `json:"type"`
	Count int    `json:"count"`
	// Reason is "new" or "update".
	Reason       string   `json:"reason"`
	CurrentNodes []string `json:"current_nodes"`
}

// Candidate is what is known of a node without asking for it.
type Candidate struct {
	ID         string `json:"id"`
	Name       string `json:"name"`
	Datacenter string `json:"datacenter"`
	Pool       string `json:"pool"`
	NodeClass  string `json:"node_class"`
}

// message has the line that it is about, and at most one thing more.
type message struct {
	Line     int
	Said     *said     `json:",omitempty"`
	Question *question `json:",omitempty"`
	Ending   *ending   `json:",omitempty"`
}

// said is a call of deny, warn or a log function.
type said struct{ Function, Text string }

type topic int

const (
	aboutLabels topic = iota
	aboutResources
	aboutState
)

type question struct {
	Topic  topic
	NodeID string
}

// answer has the fields of the question's topic.
type answer struct {
	Meta, Attributes map[string]string
	Resources        node.Capacity
	State            node.State
}

type ending struct {
	// Error is empty if all went well. Failed says that it is the script's own call of fail.
	Error  string
	Failed bool

	Checks, Places bool
	// Target has IDs of candidates.
	Target []string
}
