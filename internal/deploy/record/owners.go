package record

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/cluster"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// A job bears no mark of its release, since adding one would restart it. So each job has a
// variable that lists the records which have it, each with a number that says in which order they took it.

// OwnersFolder starts the paths of those variables.
const OwnersFolder = "nomad-deploy/~owners/"

func ownersPath(job Name) string {
	return fmt.Sprintf("%s%.16x", OwnersFolder, sha256.Sum256(fmt.Appendf(nil, "%q %q %q", job.Region, job.Namespace, job.ID)))
}

// Owners knows which records have which jobs. It names a record by its path.
type Owners struct {
	cluster *cluster.Client
	// at has the namespace and the region of the records.
	at jobspec.Ref
	// presumed is the record that most likely holds the jobs, or "".
	presumed string
}

// NewOwners contacts nothing. at has the run's namespace and region.
func NewOwners(client *cluster.Client, at jobspec.Ref) Owners {
	return Owners{cluster: client, at: at}
}

// Presuming returns Owners that reads no further spelling of a job once it has found that a record holds it.
// That saves a request for each job, and is for a run that only asks whether the job is still its own.
func (o Owners) Presuming(record string) Owners {
	o.presumed = record
	return o
}

// Claims lists the records that have a job, in the order in which they took it.
type Claims []string

func claimsIn(items map[string]string) Claims {
	turnOf := func(path string) int {
		turn, _ := strconv.Atoi(items[path])
		return turn
	}
	return slices.SortedFunc(maps.Keys(items), func(a, b string) int { return cmp.Or(turnOf(a)-turnOf(b), cmp.Compare(a, b)) })
}

// Holder is the record that has taken the job last, or "".
func (c Claims) Holder() string {
	if len(c) == 0 {
		return ""
	}
	return c[len(c)-1]
}

// Since returns the records that have taken the job after one has.
func (c Claims) Since(record string) Claims { return c[slices.Index(c, record)+1:] }

func (c Claims) without(record string) Claims {
	return slices.DeleteFunc(slices.Clone(c), func(other string) bool { return other == record })
}

// then returns the claims, followed by later ones.
func (c Claims) then(later ...string) Claims {
	for _, record := range later {
		c = append(c.without(record), record)
	}
	return c
}

// Of returns the claims on a job, in all their places and under any of its spellings.
func (o Owners) Of(ctx context.Context, job Name) (Claims, error) {
	var all []*api.Variable
	err := o.inEachPlace(job, func(place Owners) error {
		variables, err := place.variablesOf(ctx, job)
		all = append(all, variables...)
		return err
	})
	return merged(all), err
}

// inEachPlace calls do for the run's namespace and region, and for the job's own if those differ. Names whose
// runs have different namespaces can meet only in the job's. A token needs no right to variables there.
func (o Owners) inEachPlace(job Name, do func(place Owners) error) error {
	own := jobspec.Ref{Namespace: job.Namespace, Region: job.Region}
	if err := do(o); err != nil || own == o.at {
		return err
	}
	if err := do(Owners{o.cluster, own, o.presumed}); !cluster.Is(err, cluster.Denied) {
		return err
	}
	return nil
}

// variablesOf returns a variable for each spelling of the job. The first is the one to write.
func (o Owners) variablesOf(ctx context.Context, job Name) (variables []*api.Variable, _ error) {
	spelling, err := spellingAt(ctx, o.cluster, o.at)
	if err != nil {
		return nil, err
	}
	for _, name := range spelling.toStore(job) {
		variable, err := o.cluster.Variable(ctx, o.at, ownersPath(name))
		if err != nil {
			return nil, err
		}
		variables = append(variables, variable)
		if o.presumed != "" && claimsIn(variable.Items).Holder() == o.presumed {
			break
		}
	}
	return variables, nil
}

func merged(variables []*api.Variable) (claims Claims) {
	byAge := func(a, b *api.Variable) int { return cmp.Compare(a.ModifyTime, b.ModifyTime) }
	for _, variable := range slices.SortedFunc(slices.Values(variables), byAge) {
		claims = claims.then(claimsIn(variable.Items)...)
	}
	return claims
}

// Claim makes a record the holder of a job. It refuses if another one has taken the job since the run saw its claims.
func (o Owners) Claim(ctx context.Context, job Name, record string, seen Claims) error {
	takeOver := func(claims Claims) (Claims, error) {
		if holder := claims.Holder(); holder != "" && holder != record && !slices.Contains(seen, holder) {
			return nil, result.Refusef(result.CodeTakeover,
				"%s has taken job %q during this run. Give each of the two jobs an ID of its own.", Describe(holder), job.ID)
		}
		return claims.then(record), nil
	}
	return o.inEachPlace(job, func(place Owners) error { return place.edit(ctx, job, takeOver) })
}

// Disown takes back a Claim.
func (o Owners) Disown(ctx context.Context, job Name, record string) error {
	return o.inEachPlace(job, func(place Owners) error {
		return place.edit(ctx, job, func(claims Claims) (Claims, error) { return claims.without(record), nil })
	})
}

// edit leaves all the claims on a job in the variable of its first spelling.
func (o Owners) edit(ctx context.Context, job Name, change func(Claims) (Claims, error)) error {
	variables, err := o.variablesOf(ctx, job)
	if err != nil {
		return err
	}
	first := variables[0]
	err = o.cluster.EditRecord(ctx, o.at, first.Path, func(items map[string]string) error {
		first.Items = items
		claims, err := change(merged(variables))
		clear(items)
		for i, record := range claims {
			items[record] = strconv.Itoa(i + 1)
		}
		return err
	})
	for _, other := range variables[1:] {
		if err == nil && len(other.Items) > 0 {
			err = o.cluster.DeleteRecord(ctx, o.at, other.Path)
		}
	}
	return err
}
