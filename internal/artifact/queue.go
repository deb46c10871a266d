package artifact

import (
	"io"
	"sync"
)

// A download may be this far ahead of its listing. It then ends early enough
// for go-getter to verify the checksum while the last bytes are inflated.
const (
	chunkSize = 128 << 10
	chunks    = 32
)

// queue is a pipe with a buffer, for one writer and one reader.
type queue struct {
	full, empty chan []byte
	// close ends the stream. The writer may call it more than once, and writes no more.
	close func()

	filling         []byte
	reading, unread []byte
}

func newQueue() *queue {
	q := &queue{full: make(chan []byte, chunks), empty: make(chan []byte, chunks)}
	for range chunks {
		q.empty <- make([]byte, 0, chunkSize)
	}
	q.filling = <-q.empty
	q.close = sync.OnceFunc(func() {
		q.full <- q.filling
		close(q.full)
	})
	return q
}

// write waits while the buffer is full.
func (q *queue) write(data []byte) {
	for len(data) > 0 {
		n := min(len(data), chunkSize-len(q.filling))
		q.filling, data = append(q.filling, data[:n]...), data[n:]
		if len(q.filling) == chunkSize {
			q.full <- q.filling
			q.filling = <-q.empty
		}
	}
}

func (q *queue) Read(p []byte) (int, error) {
	for len(q.unread) == 0 {
		if q.reading != nil {
			q.empty <- q.reading[:0]
		}
		var open bool
		if q.reading, open = <-q.full; !open {
			return 0, io.EOF
		}
		q.unread = q.reading
	}
	n := copy(p, q.unread)
	q.unread = q.unread[n:]
	return n, nil
}
