package artifact

import (
	"fmt"
	"path"
	"strings"

	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// checkLinks judges every link of b within the task's whole tree.
func (b *block) checkLinks(t *tree) {
	for _, file := range b.files {
		switch r, isLink := t.follow(file, b.dest); {
		case !isLink:
		case r.outcome == escaping:
			b.escapes(file.entry, r.via)
		case b.listing.Shape.isArchive():
			b.flattened(file.entry)
		default:
			b.checkRealLink(file, r)
		}
	}
}

func (b *block) escapes(link entry, via []string) {
	way, fate := "", "A client with Landlock would create it as it is"
	if len(via) > 0 {
		way = " by way of " + strings.Join(via, ", ") + ","
	}
	if b.listing.Shape.isArchive() {
		fate = "Nomad would write it as a plain file, but an archive with such a link is refused"
	}
	finding := b.finding(result.Error, result.CodeSymlinkEscape, link.Name,
		"the link %q -> %q leads%s outside the task and allocation directories. %s", link.Name, link.Target, strings.TrimSuffix(way, ","), fate)
	asGlob := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "]", `\]`, "{", `\{`, "}", `\}`).Replace(link.Name)
	advice := fmt.Sprintf("Remove the link, or accept it with allow: symlink-escape:%s.", asGlob)
	b.findings = append(b.findings, finding.WithAllowAdvice(advice))
}

func (b *block) flattened(link entry) {
	kind, arrives := "link", "an empty file"
	if link.Kind == kindHardLink {
		kind = "hard link"
	}
	fix := "tar --dereference --hard-dereference"
	if b.listing.Shape == shapeZip {
		arrives, fix = "a file that holds the target's name", "zip, without --symlinks"
	}
	b.note(result.Warning, result.CodeLinkFlattened, link.Name,
		"the %s %q -> %q will arrive as %s, because Nomad does not restore links from archives. Repack with %s, or set archive = false and unpack it in the task",
		kind, link.Name, link.Target, arrives, fix)
}

// checkRealLink warns of what only a client that inspects artifacts trips on.
// Such a client checks each artifact alone, in a staging directory, and then
// moves its top-level entries in the order of their names.
func (b *block) checkRealLink(link placed, r resolution) {
	top := func(p string) string {
		first, _, _ := strings.Cut(strings.TrimPrefix(p, b.dest+"/"), "/")
		return first
	}
	var problem string
	switch {
	case r.outcome == looping:
		problem = "is a loop"
	case !within(r.end, b.dest) || r.highest <= strings.Count(b.dest, "/"):
		problem = "leaves its own artifact"
	case r.outcome == dangling:
		problem = "leads to nothing"
	case path.Dir(link.path) == b.dest && r.end != b.dest && (top(r.end) < link.Name || top(path.Join(b.dest, link.Target)) < link.Name):
		problem = "sorts after its target"
	default:
		return
	}
	if b.spec.Chown && (r.outcome == dangling || r.outcome == looping) {
		b.note(result.Error, result.CodeArtifact, link.Name, "the link %q -> %q %s, so chown = true fails on it. Remove the link, or chown", link.Name, link.Target, problem)
		return
	}
	b.note(result.Warning, result.CodeLinkFragile, link.Name,
		"the link %q -> %q %s. That fails on clients that inspect artifacts, which are those without Landlock. Replace the link with a file", link.Name, link.Target, problem)
}

// checkOverlap looks for what b does to the files of another artifact of the
// task. A client fetches them together, in no fixed order.
func (b *block) checkOverlap(other *block) {
	clears := *b.spec.GetterMode != "file" && (b.source.subdir != "" || b.listing.Shape == shapeObjects)
	own := make(map[string]entry, len(b.files))
	for _, file := range b.files {
		own[file.path] = file.entry
	}
	for _, file := range other.files {
		switch mine, clash := own[file.path]; {
		case clears && within(file.path, b.dest):
			b.errorf(result.CodeArtifactLayout, "it empties its destination first, which deletes the files of %s. Give each its own destination", *other.spec.GetterSource)
			return
		case b.listing.Shape == shapeCheckout && b.pick == "" && within(other.dest, b.dest):
			b.warnf(result.CodeArtifactLayout, "the clone fails if %s reaches the same directory first. Give each its own destination", *other.spec.GetterSource)
			return
		case clash && mine.Kind != kindDir && b.place.Line >= other.place.Line:
			b.warnf(result.CodeArtifactLayout, "it and %s both write %q, in no fixed order. Give each its own destination", *other.spec.GetterSource, file.Name)
			return
		}
	}
}
