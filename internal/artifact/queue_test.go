package artifact

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"testing"
)

func TestQueuePassesOnEveryByteInOrder(t *testing.T) {
	source := rand.NewChaCha8([32]byte{})
	random := rand.New(source)
	for _, size := range []int{0, 1, chunkSize - 1, chunkSize, chunkSize + 1, chunks * chunkSize, 3*chunks*chunkSize + 7} {
		sent := make([]byte, size)
		_, _ = source.Read(sent)
		q := newQueue()
		go func() {
			for rest := sent; len(rest) > 0; {
				n := random.IntN(min(len(rest), 3*chunkSize) + 1)
				q.write(rest[:n])
				rest = rest[n:]
			}
			q.close()
			q.close()
		}()
		if got, err := io.ReadAll(q); err != nil || !bytes.Equal(got, sent) {
			t.Errorf("of %d bytes, %d arrived, or not the same ones (%v)", size, len(got), err)
		}
		if n, err := q.Read(make([]byte, 1)); n != 0 || !errors.Is(err, io.EOF) {
			t.Errorf("a read after the end of %d bytes gave %d, %v", size, n, err)
		}
	}
}

// A listing that stops at a limit must not hold up the rest of the download.
func TestTapTakesBytesAfterItsListingHasEnded(t *testing.T) {
	tap := newTap("http://127.0.0.1/a.tar.gz", Limits{})
	tap.feed(make([]byte, 3*chunks*chunkSize))
	tap.close()
	if tap.err == nil {
		t.Error("zeros were listed as a tar.gz")
	}
}
