package override

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/hashicorp/nomad/api"
)

func TestLink(t *testing.T) {
	tag := func(text string) string {
		return fmt.Sprintf("service {\ntags = [%q]\ncanary_tags = [%[1]q]\n}", "traefik."+text)
	}
	rendering := func(data string) string { return fmt.Sprintf("task \"t\" {\ntemplate { data = %q }\n}", data) }
	labelled := func(key string) string {
		return fmt.Sprintf("task \"t\" {\ndriver = \"docker\"\nconfig { labels = { %q = \"x\" } }\n}", key)
	}
	upstream := func(name, env string) string {
		return fmt.Sprintf("service {\nconnect {\nsidecar_service {\nproxy {\nupstreams {\ndestination_name = %q\nlocal_bind_port = 5\n}\n}\n}\n}\n}\n"+
			"task \"t\" {\nenv {\n%s\n}\n}", name, env)
	}
	const otherJob = `
		service {
			name = "db"
			tags = ["traefik.http.middlewares.auth.basicauth.users=a", "traefik.tcp.services.pg.loadbalancer.server.port=1"]
		}
		service { provider = "nomad" }`
	for _, c := range []struct{ before, after string }{
		{tag("http.routers.r.middlewares=auth, auth@file,other,auth@consulcatalog"), tag("http.routers.r-pr.middlewares=auth-pr, auth@file,other,auth-pr@consulcatalog")},
		{tag("http.middlewares.m.chain.middlewares=auth"), tag("http.middlewares.m-pr.chain.middlewares=auth-pr")},
		{tag("http.middlewares.m.errors.service=db"), tag("http.middlewares.m-pr.errors.service=db-pr")},
		{tag("TCP.Routers.r.Service=pg"), tag("TCP.Routers.r-pr.Service=pg-pr")},
		{tag("udp.routers.r.service=pg"), tag("udp.routers.r-pr.service=pg")},
		{tag("http.routers.${NOMAD_JOB_NAME}.service=api@internal"), tag("http.routers.${NOMAD_JOB_NAME}.service=api@internal")},
		{labelled("traefik.http.routers.r.rule"), labelled("traefik.http.routers.r-pr.rule")},
		{rendering(`db {{ service "main.db@dc|any" }}{{ "db" | connect }}`), rendering(`db {{ service "main.db-pr@dc|any" }}{{ "db-pr" | connect }}`)},
		{rendering(`{{ service "db" "any" }}{{ nomadService "db" }}{{ key "db" }}`), rendering(`{{ service "db-pr" "any" }}{{ nomadService "db" }}{{ key "db" }}`)},
		{rendering(`{{ nomadService 1 (env "A") "my_web-g" }}`), rendering(`{{ nomadService 1 (env "A") "my_web-pr-g" }}`)},
		{upstream("cache", "A = 1"), upstream("cache", "A = 1")},
		{upstream("db", `A = "${NOMAD_UPSTREAM_ADDR_db}"`), upstream("db-pr",
			"A = \"127.0.0.1:5\"\nNOMAD_UPSTREAM_ADDR_db = \"127.0.0.1:5\"\nNOMAD_UPSTREAM_IP_db = \"127.0.0.1\"\nNOMAD_UPSTREAM_PORT_db = 5")},
	} {
		job, other, want := parse(t, c.before), parse(t, otherJob), parse(t, c.after)
		for _, copied := range []*api.Job{job, other, want} {
			Suffix(copied, "-pr")
		}
		NewCopies([]*api.Job{job, other}, "-pr").Link(job)
		if diff := cmp.Diff(want, job); diff != "" {
			t.Errorf("%s\n%s", c.before, diff)
		}
	}
}
