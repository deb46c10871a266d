package artifact

import (
	"io"
	"net/url"
	"os"
	"strings"
)

// tap lists a compressed tar while it arrives. Inflating it takes about as long
// as fetching it, and go-getter would hand it over only at the end.
type tap struct {
	format string
	queue  *queue
	size   int64
	done   chan struct{}

	listing listing
	err     error
}

// newTap returns nil for a source that is not named like such a tar.
func newTap(source string, limits Limits) *tap {
	u, err := url.Parse(source)
	if err != nil {
		return nil
	}
	for _, format := range []string{"tar.gz", "tgz", "tar.zst", "tzst"} {
		if u.Query().Get("archive") == format || strings.HasSuffix(u.Path, "."+format) {
			t := &tap{format: format, queue: newQueue(), done: make(chan struct{})}
			go func() {
				defer close(t.done)
				t.err = listStream(&t.listing, t.queue, format, limits)
				_, _ = io.Copy(io.Discard, t.queue)
			}()
			return t
		}
	}
	return nil
}

// feed passes on the next bytes. Once the listing has ended, it drops them.
func (t *tap) feed(data []byte) {
	if t != nil {
		t.size += int64(len(data))
		t.queue.write(data)
	}
}

// close ends the stream, and waits for the listing.
func (t *tap) close() {
	if t != nil {
		t.queue.close()
		<-t.done
	}
}

// list fills in l from the tap, if that has seen this file, and else from the file.
func (t *tap) list(l *listing, file, format string, limits Limits) error {
	t.close()
	if info, err := os.Stat(file); t == nil || t.format != format || err != nil || info.Size() != t.size {
		return listArchive(l, file, format, limits)
	}
	l.Shape, l.Entries = t.listing.Shape, t.listing.Entries
	return t.err
}
