package template

import "regexp"

// Variable is a Nomad Variable. An empty Namespace or Region is the job's.
type Variable struct{ Path, Namespace, Region string }

var variableQuery = regexp.MustCompile(`^/?([\w~/-]{1,128}?)/?(?:@([\w-]+)(?:\.([\w-]+))?)?$`)

// Variable returns the Nomad Variable that a call waits for, if it names one literally.
func (c Call) Variable() (Variable, bool) {
	match := variableQuery.FindStringSubmatch(c.Argument)
	if c.Function != "nomadVar" || match == nil {
		return Variable{}, false
	}
	return Variable{Path: match[1], Namespace: match[2], Region: match[3]}, true
}

// Service is a query for a service, in its parts: tag.name@datacenter|filter.
type Service struct {
	// Provider is "consul" or "nomad".
	Provider            string
	Before, Name, After string
}

var serviceQuery = regexp.MustCompile(`^((?:[\w=:.-]+\.)?)([\w-]+)([?@~|].*)?$`)

// Service returns the service that a call looks up, if it names one literally.
func (c Call) Service() (Service, bool) {
	provider := map[string]string{"service": "consul", "connect": "consul", "caLeaf": "consul", "nomadService": "nomad"}[c.Function]
	match := serviceQuery.FindStringSubmatch(c.Argument)
	if provider == "" || match == nil {
		return Service{}, false
	}
	return Service{Provider: provider, Before: match[1], Name: match[2], After: match[3]}, true
}
