package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"

	"github.com/nomaddeploy/nomad-deploy/test/fixture"
)

// growth shows that ten times the input costs about ten times as much.
func (b *bench) growth() {
	policy := b.write("policy.star", "def check(job):\n    if not job.TaskGroups:\n        deny('no group')")
	b.againstATenth("`check` of 500 jobs with a policy script", 500, func(jobs int) run {
		args := []string{b.program, "check", "--script", policy}
		for i := range jobs {
			args = append(args, b.mockJob(fmt.Sprint("job", i), 1, ""))
		}
		return run{args: args}
	})

	server := httptest.NewServer(http.FileServer(http.Dir(b.dir)))
	defer server.Close()
	b.againstATenth("`check` of an archive of 40,000 links", 40_000, func(links int) run {
		entries := []fixture.Entry{{Name: "file", Body: "text"}}
		for i := range links {
			entries = append(entries, fixture.Entry{Name: fmt.Sprint("link", i), Link: "file"})
		}
		name := fmt.Sprint(links, ".tar.gz")
		b.write(name, string(fixture.TarGz(entries...)))
		job := artifactJob(server.URL+"/"+name, "")
		return run{args: []string{b.program, "check", "--artifacts=strict", "--artifact-max-entries=0", b.write(name+".hcl", job)}}
	})
}

func (b *bench) againstATenth(measure string, size int, prepare func(size int) run) {
	wholeRun, tenthRun := prepare(size), prepare(size/10)
	whole, tenth := b.race(3, func(int) run { return wholeRun }, func(int) run { return tenthRun })
	ratio := whole.Seconds() / tenth.Seconds()
	ours := fmt.Sprintf("%s, %.1f times", seconds(whole), ratio)
	row(measure+", median of 3", ours, "a tenth of it: "+seconds(tenth), "12 times", ratio <= 12)
}
