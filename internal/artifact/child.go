package artifact

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	getter "github.com/hashicorp/go-getter"

	"github.com/nomaddeploy/nomad-deploy/internal/proc/poll"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// ChildCommand is the hidden argument with which the program must call Serve.
const ChildCommand = "__fetch"

// Serve is the child process: it confines itself, fetches one source and
// writes its listing. go-getter cannot run in the parent, because its TLS
// settings are process-wide, and neither git nor unpacking stops on request.
func Serve(in io.Reader, out io.Writer) error {
	var req request
	if err := json.NewDecoder(in).Decode(&req); err != nil {
		return fmt.Errorf("reading the request: %w", err)
	}
	if err := confine(req.Dir, req.Readable); err != nil {
		return fmt.Errorf("confining the download: %w", err)
	}
	done := make(chan *listing, 1)
	go func() { done <- fetchWithRetries(req) }()

	tooLarge := &listing{Failure: &failure{Code: result.CodeArtifactUnverified, Message: fmt.Sprintf(
		"it is larger than our own limit of %s, which is not Nomad's. Raise artifact-max-download", result.Size(req.Limits.Download))}}
	messages := json.NewEncoder(out)
	// Only HTTP has a byte limit in go-getter, so the disk is watched for all.
	for tick := time.Tick(250 * time.Millisecond); ; {
		var m message
		select {
		case m.Listing = <-done:
			m.Bytes = m.Listing.Bytes
		case <-tick:
			m.Bytes = diskUsage(req.Dir)
		}
		if m.Bytes > req.Limits.Download {
			m.Listing = tooLarge
		}
		if err := messages.Encode(m); err != nil || m.Listing != nil {
			return err
		}
	}
}

func diskUsage(dir string) (total int64) {
	_ = filepath.WalkDir(dir, func(_ string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			if info, err := d.Info(); err == nil {
				total += info.Size()
			}
		}
		return nil
	})
	return total
}

func fetchWithRetries(req request) (l *listing) {
	// A failure is part of the listing, so there is no error.
	_ = poll.Retry(context.Background(), 3, 300*time.Millisecond, func() (again bool, _ error) {
		d := &download{request: req, out: filepath.Join(req.Dir, outDir)}
		l = &d.listing
		if err := d.run(); err != nil {
			l = &listing{Failure: d.classify(err), Bytes: d.received}
			return l.Failure.retry && os.RemoveAll(d.out) == nil, nil
		}
		return false, nil
	})
	return l
}

const outDir = "out"

// download is one attempt.
type download struct {
	request
	out     string
	listing listing
	listed  bool

	transport http.RoundTripper
	// These describe the last HTTP response.
	status   int
	decoded  bool
	received int64
	tap      *tap
}

func (d *download) run() error {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = &tls.Config{InsecureSkipVerify: d.Insecure}
	transport.ResponseHeaderTimeout = time.Minute
	d.transport = transport
	httpGetter := &getter.HttpGetter{
		Client: &http.Client{Transport: d}, Header: d.Headers, Netrc: d.Netrc,
		XTerraformGetDisabled: true, DoNotCheckHeadFirst: true,
	}
	decompressors := getter.LimitedDecompressors(d.Limits.Entries, d.Limits.Unpacked)
	for format, unpacker := range decompressors {
		decompressors[format] = lister{d, format, unpacker}
	}
	mode := map[string]getter.ClientMode{"any": getter.ClientModeAny, "dir": getter.ClientModeDir, "file": getter.ClientModeFile}[d.Mode]
	client := &getter.Client{
		Ctx: context.Background(), Src: d.Getter + "::" + d.URL, Dst: d.out, Mode: mode,
		Detectors: []getter.Detector{}, Decompressors: decompressors,
		DisableSymlinks: true, Umask: fs.ModeSetuid | fs.ModeSetgid,
		Getters: map[string]getter.Getter{
			"http": httpGetter, "https": httpGetter,
			"git": new(getter.GitGetter), "hg": new(getter.HgGetter), "s3": new(getter.S3Getter), "gcs": new(getter.GCSGetter),
		},
	}
	if err := client.Get(); err != nil || d.listed {
		return err
	}
	return d.listDirectory()
}

// RoundTrip notes what go-getter's errors leave out.
func (d *download) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := d.transport.RoundTrip(req)
	if err == nil {
		d.status, d.decoded, d.received = resp.StatusCode, resp.Uncompressed, 0
		d.tap.close()
		d.tap = newTap(d.URL, d.Limits)
		resp.Body = &cappedBody{resp.Body, d}
	}
	return resp, err
}

// cappedBody fails at the limit, where go-getter's own would cut silently.
type cappedBody struct {
	io.ReadCloser
	d *download
}

func (b *cappedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.d.tap.feed(p[:n])
	if b.d.received += int64(n); b.d.received > b.d.Limits.Download {
		return n, errors.New("over the limit")
	}
	return n, err
}

// lister stands in for a decompressor, so it is handed the archive after
// go-getter has verified its checksum.
type lister struct {
	d        *download
	format   string
	unpacker getter.Decompressor
}

func (l lister) Decompress(dst, src string, dir bool, umask os.FileMode) error {
	l.d.listed = true
	hashed := make(chan error, 1)
	go func() { hashed <- l.d.digest(src) }()
	err := l.d.tap.list(&l.d.listing, src, l.format, l.d.Limits)
	if hashErr := <-hashed; hashErr != nil {
		return hashErr
	}
	if _, isFailure := errors.AsType[*failure](err); err != nil && !isFailure {
		why := "Check the file, or set the archive option to its real format"
		switch {
		case l.d.decoded:
			why = "The server sends it with Content-Encoding: gzip, so it is unzipped on the way. Serve it without that header"
		case sniff(src) == "html":
			why = "The server sent an HTML page, perhaps to log in. Use a direct download address"
		}
		return &failure{Code: result.CodeArtifact, Message: fmt.Sprintf("it is not a valid %s file (%v). %s", l.format, err, why)}
	}
	if err != nil || !l.d.Unpack {
		return err
	}
	return l.unpacker.Decompress(dst, src, dir, umask)
}

func (d *download) digest(file string) error {
	f, err := os.Open(file)
	if err != nil {
		return err
	}
	defer f.Close()
	if u, err := url.Parse(d.URL); err == nil && strings.HasPrefix(u.Query().Get("checksum"), "sha256:") {
		d.listing.Digest = strings.ToLower(u.Query().Get("checksum"))
		d.listing.Bytes, err = f.Seek(0, io.SeekEnd)
		return err
	}
	hash := sha256.New()
	d.listing.Bytes, err = io.Copy(hash, f)
	d.listing.Digest = fmt.Sprintf("sha256:%x", hash.Sum(nil))
	return err
}

// listDirectory lists what go-getter wrote, without following a link.
func (d *download) listDirectory() error {
	l := &d.listing
	var last string
	err := filepath.WalkDir(d.out, func(file string, item fs.DirEntry, err error) error {
		if err != nil || file == d.out && item.IsDir() {
			return err
		}
		if item.IsDir() && (d.Getter == "git" && item.Name() == ".git" || d.Getter == "hg" && item.Name() == ".hg") {
			return filepath.SkipDir
		}
		if len(l.Entries) == maxListed {
			return Limits{}.checkCount(maxListed+1, 0)
		}
		name, _ := filepath.Rel(d.out, file)
		e := entryOf(filepath.ToSlash(name), item.Type())
		if e.Kind == kindSymlink {
			e.Target, err = os.Readlink(file)
		}
		l.Entries, last = append(l.Entries, e), file
		return err
	})
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	l.Bytes = diskUsage(d.out)
	switch {
	case d.Getter == "git" || d.Getter == "hg":
		l.Shape = shapeCheckout
		if d.Getter == "git" {
			commit, err := exec.Command("git", "-C", d.out, "rev-parse", "HEAD").Output()
			if err != nil {
				return &failure{Code: result.CodeArtifact, Message: "the repository has no commit on its default branch. Set the ref option"}
			}
			l.Digest = "commit:" + strings.TrimSpace(string(commit))
		}
	case len(l.Entries) == 1 && d.isSingleFile(l.Entries[0].Name):
		l.Shape, l.Packed = shapeFile, sniff(last)
		return d.digest(last)
	default:
		l.Shape = shapeObjects
	}
	return nil
}

// isSingleFile tells one object from a prefix that holds one object.
func (d *download) isSingleFile(name string) bool {
	u, err := url.Parse(d.URL)
	return err == nil && (name == "." || d.Mode == "any" && (u.Query().Has("filename") || strings.HasSuffix(u.Path, "/"+name) || u.Path == ""))
}
