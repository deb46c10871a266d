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
	inspect := func(size int64, fill func(io.Writer)) run {
		checksum := b.archive("a.tar.gz", size, fill)
		job := b.write("job.hcl", artifactJob(server.URL+"/a.tar.gz", fmt.Sprintf("checksum = %q", checksum)))
		return run{args: []string{b.program, "check", "--artifacts=strict", job}}
	}
	race := func(check run, content string) {
		ours, theirs := b.race(9, func(int) run { return check }, func(int) run {
			return run{args: []string{"bash", "-o", "pipefail", "-c", `curl -sSf "$0" | tar xz -C "$1"`, server.URL + "/a.tar.gz", must(os.MkdirTemp(b.dir, "out"))}}
		})
		row("A 100 MB tar.gz of "+content+", checksummed and inspected, median of 9", seconds(ours), "`curl \\| tar xz`: "+seconds(theirs), "no slower", ours <= theirs)
	}
	weigh := func(r run, size string) {
		r.weigh = true
		s := b.measure(r)
		row("A "+size+" tar.gz: peak memory of both processes", fmt.Sprintf("%s (%s with shared pages counted twice)", megabytes(s.physical), megabytes(s.memory)), "", "64 MB", s.physical < 64e6)
	}
	nomad, piece := must(os.ReadFile(b.nomad)), 0
	programs := func(w io.Writer) {
		piece = (piece + 1) % (len(nomad) / fileSize)
		must(w.Write(nomad[piece*fileSize:][:fileSize]))
	}
	// Random hex has only the shortest matches, which is the slowest case for our inflater.
	random := rand.NewChaCha8([32]byte{})
	hexText := func(w io.Writer) { must(io.CopyN(hex.NewEncoder(w), random, fileSize/2)) }

	race(inspect(100e6, hexText), "random hex")
	check := inspect(100e6, programs)
	race(check, "programs")
	weigh(check, "100 MB")
	weigh(inspect(1000e6, programs), "1 GB")
}

// artifactJob is the text of a job with one artifact.
func artifactJob(source, options string) string {
	return fmt.Sprintf(`job "j" {
  task "t" {
    driver = "exec"
    config { command = "/bin/true" }
    artifact {
      source = %q
      options { %s }
    }
  }
}`, source, options)
}

const fileSize = 1_000_000

// archive writes about size bytes, of files that fill makes, and returns the checksum.
func (b *bench) archive(name string, size int64, fill func(io.Writer)) string {
	file, hash := must(os.Create(filepath.Join(b.dir, name))), sha256.New()
	compressed := gzip.NewWriter(io.MultiWriter(file, hash))
	archive := tar.NewWriter(compressed)
	for i := 0; must(file.Seek(0, io.SeekCurrent)) < size; i++ {
		must(0, archive.WriteHeader(&tar.Header{Name: fmt.Sprint("file", i), Mode: 0o644, Size: fileSize}))
		fill(archive)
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
	row("The image, gzipped", megabytes(size), "`nomad` alone: "+megabytes(gzipped("cat "+b.nomad)), "35 MB", size <= 35e6)
	ours, empty := b.race(11,
		func(int) run {
			return run{args: []string{"docker", "run", "--rm", "--network=none", name, "--version"}}
		},
		func(int) run {
			return run{args: []string{"docker", "run", "--rm", "--network=none", "--entrypoint=/bin/busybox", name, "true"}}
		})
	row("`docker run … --version`, median of 11", seconds(ours), "`docker run … true`: "+seconds(empty), "1 s", ours < time.Second)
}
