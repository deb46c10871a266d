package main

import (
	"archive/tar"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"time"

	"github.com/klauspost/compress/gzip"
)

func (b *bench) check() {
	address, file := b.agent().Address, b.mockJob("web", 1, "")
	ours, theirs := b.race(21,
		func(int) run { return run{args: []string{b.program, "check", file}} },
		func(int) run { return run{address: address, args: []string{b.nomad, "job", "validate", file}} })
	row("`check` of one job, median of 21", seconds(ours), "`nomad job validate`: "+seconds(theirs), "no slower", ours <= theirs)
}

func (b *bench) artifact() {
	server := httptest.NewServer(http.FileServer(http.Dir(b.dir)))
	defer server.Close()
	inspect := func(size int64) (run, string) {
		name := fmt.Sprint(size, ".tar.gz")
		job := b.write("job.hcl", fmt.Sprintf("job \"j\" {\ntask \"t\" {\ndriver = \"exec\"\nartifact {\nsource = %q\noptions { checksum = %q }\n}\n}\n}",
			server.URL+"/"+name, b.archive(name, size)))
		return run{args: []string{b.program, "check", "--artifacts=strict", job}}, server.URL + "/" + name
	}
	weigh := func(r run, size string) {
		r.weigh = true
		memory := b.measure(r).memory
		row("A tar.gz of "+size+": peak memory of both processes", megabytes(memory), "", "64 MB", memory < 64e6)
	}
	check, url := inspect(100e6)
	ours, theirs := b.race(5, func(int) run { return check }, func(int) run {
		return run{args: []string{"bash", "-o", "pipefail", "-c", `curl -sSf "$0" | tar xz -C "$1"`, url, must(os.MkdirTemp(b.dir, "out"))}}
	})
	row("A tar.gz of 100 MB, checksummed and inspected, median of 5", seconds(ours), "`curl \\| tar xz`: "+seconds(theirs), "no slower", ours <= theirs)
	weigh(check, "100 MB")
	check, _ = inspect(1000e6)
	weigh(check, "1 GB")
}

// archive writes about size bytes of 1 MB files of hex text, which halves when
// compressed, and returns the checksum.
func (b *bench) archive(name string, size int64) string {
	file, hash := must(os.Create(filepath.Join(b.dir, name))), sha256.New()
	compressed := gzip.NewWriter(io.MultiWriter(file, hash))
	archive, random := tar.NewWriter(compressed), rand.NewChaCha8([32]byte{})
	for i := 0; must(file.Seek(0, io.SeekCurrent)) < size; i++ {
		must(0, archive.WriteHeader(&tar.Header{Name: fmt.Sprint("file", i), Mode: 0o644, Size: 1e6}))
		must(io.CopyN(hex.NewEncoder(archive), random, 1e6/2))
	}
	must(0, errors.Join(archive.Close(), compressed.Close(), file.Close()))
	return fmt.Sprintf("sha256:%x", hash.Sum(nil))
}

// image needs the image that scripts/bench.sh has built.
func (b *bench) image() {
	const name = "nomad-deploy:test"
	gzipped := func(source string) (size int64) {
		must(fmt.Sscan(string(b.measure(run{args: []string{"bash", "-o", "pipefail", "-c", source + " | gzip | wc -c"}}).output), &size))
		return size
	}
	size := gzipped("docker save " + name)
	row("The image, gzipped", megabytes(size), "`nomad` alone: "+megabytes(gzipped("cat "+b.nomad)), "45 MB", size <= 45e6)
	ours, empty := b.race(11,
		func(int) run {
			return run{args: []string{"docker", "run", "--rm", "--network=none", name, "--version"}}
		},
		func(int) run {
			return run{args: []string{"docker", "run", "--rm", "--network=none", "--entrypoint=/bin/busybox", name, "true"}}
		})
	row("`docker run … --version`, median of 11", seconds(ours), "`docker run … true`: "+seconds(empty), "1 s", ours < time.Second)
}
