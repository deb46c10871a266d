package artifact

import (
	"context"
	"path"
	"path/filepath"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// Download is a fetched source of job files.
type Download struct {
	// Root holds all that was fetched.
	Root string
	// Selected is the file or directory in Root that the address names.
	Selected string
	scratch  string
}

// Remove deletes the download.
func (d *Download) Remove() { removeAll(d.scratch) }

// Download fetches and unpacks a file, archive or repository, and refuses it
// if a link leaves it. The Download is nil if a finding is an error.
func (f *Fetcher) Download(ctx context.Context, address string) (*Download, result.Findings) {
	b := &block{spec: api.TaskArtifact{GetterSource: &address}, label: "job " + address, dest: "download"}
	b.spec.Canonicalize()
	var err error
	if b.source, err = parseSource(address); err != nil {
		b.errorf(result.CodeJobFile, "%v", err)
		return nil, b.findings
	}
	req := b.newRequest(nil)
	req.Unpack = true
	download := &Download{}
	b.listing, download.scratch = f.fetch(ctx, *req)
	if failure := b.listing.Failure; failure != nil {
		if failure.Code == result.CodeArtifactUnverified {
			failure.Code = result.CodeJobFile
		}
		b.errorf(failure.Code, "%s", failure.Message)
	}

	t := newTree(b.dest)
	for _, e := range b.listing.Entries {
		t.add(path.Join(b.dest, e.Name), e)
	}
	for _, e := range b.listing.Entries {
		r, isLink := t.follow(placed{path.Join(b.dest, e.Name), e}, b.dest)
		if !isLink {
			continue
		}
		if r.outcome == escaping || r.highest == 0 && r.outcome != looping {
			b.errorf(result.CodeSymlinkEscape, "the link %q -> %q leads outside what was fetched. Remove the link", e.Name, e.Target)
		} else if b.listing.Shape.isArchive() {
			b.note(result.Warning, result.CodeLinkFlattened, e.Name, "the link %q -> %q is not restored, so file() cannot read through it. Repack without links", e.Name, e.Target)
		}
	}
	if b.findings.Refused() {
		download.Remove()
		return nil, b.findings
	}
	download.Root = filepath.Join(download.scratch, outDir)
	download.Selected = filepath.Join(download.Root, filepath.FromSlash(b.source.subdir))
	if b.listing.Shape == shapeFile {
		download.Selected = filepath.Join(download.Root, b.listing.Entries[0].Name)
	}
	return download, b.findings
}
