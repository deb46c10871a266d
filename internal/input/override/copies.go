package override

import (
	"cmp"
	"net"
	"strconv"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/job/route"
	"github.com/nomaddeploy/nomad-deploy/internal/job/template"
)

// Copies is what the jobs of a preview define, so that each can use the others in place of their originals.
type Copies struct {
	suffix string
	// services has the name of each copy, by its original.
	services map[serviceName]string
	own      map[serviceName]bool
	traefik  route.Names
}

// serviceName names a service in a catalog. Only Nomad's goes by the job's namespace.
type serviceName struct{ catalog, namespace, name string }

func serviceIn(job *api.Job, catalog, name string) serviceName {
	service := serviceName{catalog: catalog, name: name}
	if namespace := jobspec.Value(job.Namespace); catalog != api.ServiceProviderConsul && namespace != api.DefaultNamespace {
		service.namespace = namespace
	}
	return service
}

// NewCopies takes jobs that Suffix has made.
func NewCopies(jobs []*api.Job, suffix string) Copies {
	c := Copies{suffix: suffix, services: map[serviceName]string{}, own: map[serviceName]bool{}, traefik: route.Names{}}
	for _, job := range jobs {
		original := withoutSuffix(job, suffix)
		c.traefik.AddTags(original, job, suffix)
		originalNames := map[jobspec.Path]string{}
		for at, service := range jobspec.EachService(original) {
			originalNames[at] = service.RegisteredName()
		}
		for at, service := range jobspec.EachService(job) {
			was, is := originalNames[at], service.RegisteredName()
			c.addService(job, service.Catalog(), was, is)
			if jobspec.Value(service.Connect).SidecarService != nil {
				c.addService(job, service.Catalog(), was+"-sidecar-proxy", is+"-sidecar-proxy")
			}
		}
	}
	return c
}

func (c Copies) addService(job *api.Job, catalog, original, copied string) {
	c.services[serviceIn(job, catalog, original)] = copied
	c.own[serviceIn(job, catalog, copied)] = true
	c.traefik.AddService(catalog, original, copied)
}

// Link points one of the jobs at the copies: in its Traefik tags, its templates and its Connect upstreams.
func (c Copies) Link(job *api.Job) {
	c.traefik.Rename(job, c.suffix)
	for _, service := range jobspec.EachService(job) {
		for _, upstream := range Upstreams(service.Service) {
			if name, isCopied := c.services[serviceIn(job, api.ServiceProviderConsul, upstream.DestinationName)]; isCopied && isLocal(upstream) {
				keepUpstreamVariables(service.Owner.Group, upstream, name)
				upstream.DestinationName = name
			}
		}
	}
	for _, task := range jobspec.Tasks(job) {
		for _, block := range task.Templates {
			if parsed, _ := template.Parse(block); len(parsed.Calls) > 0 {
				block.EmbeddedTmpl = new(parsed.Rewrite(func(call template.Call) string { return c.queryFor(job, call) }))
			}
		}
	}
}

func (c Copies) queryFor(job *api.Job, call template.Call) string {
	query, isQuery := call.Service()
	if name, isCopied := c.services[serviceIn(job, query.Provider, query.Name)]; isQuery && isCopied {
		return query.Before + name + query.After
	}
	return call.Argument
}

// Owns reports whether a service, as job sees it, is one of the copies.
func (c Copies) Owns(job *api.Job, catalog, name string) bool {
	return c.own[serviceIn(job, catalog, name)]
}

// Upstreams returns the Connect upstreams of a service.
func Upstreams(service *api.Service) []*api.ConsulUpstream {
	sidecar := jobspec.Value(jobspec.Value(service.Connect).SidecarService)
	return jobspec.Value(sidecar.Proxy).Upstreams
}

func isLocal(upstream *api.ConsulUpstream) bool {
	return upstream.DestinationPeer == "" && upstream.DestinationType != "prepared_query"
}

// keepUpstreamVariables keeps NOMAD_UPSTREAM_ADDR_db and its kin working, for programs
// and for interpolation, though Nomad names them after the upstream's new destination.
func keepUpstreamVariables(group *api.TaskGroup, upstream *api.ConsulUpstream, destination string) {
	if upstream.LocalBindPort == 0 || destination == upstream.DestinationName {
		return
	}
	ip, port := cmp.Or(upstream.LocalBindAddress, "127.0.0.1"), strconv.Itoa(upstream.LocalBindPort)
	values := map[string]string{"IP": ip, "PORT": port, "ADDR": net.JoinHostPort(ip, port)}
	for _, task := range group.Tasks {
		if task.Env == nil {
			task.Env = map[string]string{}
		}
		for kind, value := range values {
			name := "NOMAD_UPSTREAM_" + kind + "_" + upstream.DestinationName
			cleanName := strings.ReplaceAll(name, "-", "_")
			// One variable of env cannot be relied on to see another.
			fill := strings.NewReplacer("${"+name+"}", value, "${"+cleanName+"}", value)
			for key, text := range task.Env {
				task.Env[key] = fill.Replace(text)
			}
			task.Env[cleanName] = cmp.Or(task.Env[cleanName], value)
		}
	}
}
