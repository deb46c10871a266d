package artifact

import (
	"path"
	"slices"
	"strings"
)

// tree models one task's view of an allocation directory. Paths are clean and
// start at that directory: "<task>/local/x" or "alloc/data/x". It never
// consults the runner's disk.
type tree struct {
	task  string
	nodes map[string]entry
}

const sharedDir = "alloc"

func newTree(task string) *tree {
	// The model needs one component that cannot be mistaken for the shared directory.
	if task == sharedDir || task == "" || strings.ContainsAny(task, "/") || path.Clean("/"+task) == "/" {
		task = "task"
	}
	return &tree{task: task, nodes: map[string]entry{}}
}

// preexisting reports whether the client makes dir before any artifact arrives.
func (t *tree) preexisting(dir string) bool {
	return slices.Contains([]string{
		t.task, t.task + "/local", t.task + "/secrets", t.task + "/private", t.task + "/tmp",
		sharedDir, sharedDir + "/data", sharedDir + "/logs", sharedDir + "/tmp",
	}, dir)
}

func (t *tree) inside(p string) bool { return within(p, t.task) || within(p, sharedDir) }

func within(p, dir string) bool { return p == dir || strings.HasPrefix(p, dir+"/") }

// destination places an artifact's destination as a client does.
func (t *tree) destination(dest string) (p string, ok bool) {
	for ref, dir := range map[string]string{
		"${NOMAD_TASK_DIR}": "local", "${NOMAD_SECRETS_DIR}": "secrets", "${NOMAD_ALLOC_DIR}": "../" + sharedDir,
	} {
		if rest, ok := strings.CutPrefix(dest, ref); ok {
			dest = dir + rest
		}
	}
	p = path.Join(t.task, dest)
	// The client's test is lexical, and takes a name such as "..data" for a way out.
	_, below, _ := strings.Cut(p, "/")
	return p, t.inside(p) && !strings.HasPrefix(below, "..")
}

func (t *tree) add(p string, e entry) {
	t.nodes[p] = e
	for dir := path.Dir(p); dir != "." && dir != "/"; dir = path.Dir(dir) {
		if _, ok := t.nodes[dir]; ok {
			return
		}
		t.nodes[dir] = entry{Kind: kindDir}
	}
}

type outcome int

const (
	resolved outcome = iota
	dangling
	looping
	escaping
)

type resolution struct {
	outcome outcome
	// end is where the link leads, unless it escapes or loops.
	end string
	// via lists the further links on the way, as "name -> target".
	via []string
	// highest is the outermost directory that the way passes through.
	highest int
}

// follow resolves a file that is a link. A hard link's target starts at the archive's root.
func (t *tree) follow(file placed, root string) (_ resolution, isLink bool) {
	switch file.Kind {
	case kindSymlink:
		return t.resolve(path.Dir(file.path), file.Target), true
	case kindHardLink:
		return t.resolve(root, file.Target), true
	}
	return resolution{}, false
}

// resolve follows a link in dir component by component, as a kernel would.
func (t *tree) resolve(dir, target string) resolution {
	const maxLinks = 40 // Linux's limit
	at := strings.Split(dir, "/")
	r := resolution{highest: len(at)}
	if isAbsolute(target) {
		return resolution{outcome: escaping}
	}
	for todo := splitTarget(target); len(todo) > 0; {
		part := todo[0]
		todo = todo[1:]
		switch {
		case part == ".":
			continue
		case part == ".." && len(at) == 0:
			r.outcome = escaping
			return r
		case part == "..":
			at = at[:len(at)-1]
			r.highest = min(r.highest, len(at))
			continue
		}
		here := strings.Join(append(at, part), "/")
		node, exists := t.nodes[here]
		switch {
		case !t.inside(here):
			r.outcome = escaping
			return r
		case node.Kind != kindSymlink:
			at = append(at, part)
			if !exists && !t.preexisting(here) {
				r.outcome = dangling
			}
		case len(r.via) == maxLinks:
			return resolution{outcome: looping}
		default:
			r.via = append(r.via, node.Name+" -> "+node.Target)
			if isAbsolute(node.Target) {
				r.outcome = escaping
				return r
			}
			todo = append(splitTarget(node.Target), todo...)
		}
	}
	if r.end = strings.Join(at, "/"); !t.inside(r.end) {
		r.outcome = escaping
	}
	return r
}

// A backslash separates components on a Windows client, so it does here.
func splitTarget(target string) []string {
	return strings.FieldsFunc(target, func(r rune) bool { return r == '/' || r == '\\' })
}

func isAbsolute(target string) bool {
	drive := len(target) > 2 && target[1] == ':' && (target[2] == '\\' || target[2] == '/')
	return drive || strings.HasPrefix(target, "/") || strings.HasPrefix(target, `\`)
}
