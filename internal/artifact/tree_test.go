package artifact

import (
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"
)

// treeOf takes "name>target" for a link and "name/" for a directory, under t/local.
func treeOf(spec string) (*tree, []placed) {
	t := newTree("t")
	var items []placed
	for item := range strings.FieldsSeq(spec) {
		name, target, isLink := strings.Cut(item, ">")
		e := entry{Name: name, Kind: kindDir}
		if isLink {
			e.Kind, e.Target = kindSymlink, target
		}
		items = append(items, placed{path.Join("t/local", path.Clean("/"+name)), e})
		t.add(items[len(items)-1].path, e)
	}
	return t, items
}

func TestResolve(t *testing.T) {
	for spec, want := range map[string]outcome{
		"l>d d/":                     resolved,
		"l>../secrets":               resolved,
		"l>../../alloc/data":         resolved,
		"l>../../t/local":            resolved,
		"l>nothing":                  dangling,
		"l>l":                        looping,
		"l>/t/local":                 escaping,
		`l>C:\Windows`:               escaping,
		`l>..\..\..\x`:               escaping,
		"l>../..":                    escaping,
		"l>../../t2":                 escaping,
		"l>../../other/../t":         escaping,
		"l>../../../x/t":             escaping,
		"l>nothing/../../../..":      escaping,
		"l>up/../x up>..":            escaping,
		"l>deep/../../.. deep>a/b/c": dangling,
		"l>m m>/etc":                 escaping,
	} {
		tree, items := treeOf(spec)
		if got := tree.resolve("t/local", items[0].Target).outcome; got != want {
			t.Errorf("%s gives %d, want %d", spec, got, want)
		}
	}
}

// FuzzResolve builds each tree on disk, and holds the model to what the kernel does.
func FuzzResolve(f *testing.F) {
	for _, seed := range []string{"l>d d/", "l>up/../x up>..", "a/b/ l>m/../.. m>a/b", "l>../../alloc", "l>m m>l", "d/l>../../.. l>d/l/t"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, spec string) {
		if strings.ContainsAny(spec, "\\:") {
			t.Skip("the model is stricter than Linux, for Windows")
		}
		model, items := treeOf(spec)
		root, err := filepath.EvalSymlinks(t.TempDir())
		if err != nil || os.MkdirAll(filepath.Join(root, "t/local"), 0o755) != nil || os.Mkdir(filepath.Join(root, "alloc"), 0o755) != nil {
			t.Fatal("no scratch directory")
		}
		// Directories first, so that nothing is ever made through a link.
		for _, item := range items {
			dir := item.path
			if item.Kind == kindSymlink {
				dir = path.Dir(dir)
			}
			if os.MkdirAll(filepath.Join(root, dir), 0o755) != nil {
				t.Skip("no such tree can exist")
			}
		}
		for _, item := range items {
			if item.Kind == kindSymlink && os.Symlink(item.Target, filepath.Join(root, item.path)) != nil {
				t.Skip("no such tree can exist")
			}
		}
		for _, item := range items {
			end, err := filepath.EvalSymlinks(filepath.Join(root, item.path))
			if item.Kind != kindSymlink || err != nil {
				continue
			}
			end, _ = filepath.Rel(root, end)
			if r := model.resolve(path.Dir(item.path), item.Target); r.outcome != escaping && r.outcome != looping && r.end != end || !model.inside(end) && r.outcome != escaping {
				t.Errorf("%s ends at %s, but the model says %+v", item.Name, end, r)
			}
		}
	})
}
