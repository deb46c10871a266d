package jobspec

import "github.com/nomaddeploy/nomad-deploy/internal/input/textfile"

// maxReadBytes is the size of the largest file that file() and filebase64() read.
const maxReadBytes = 64 << 20

// host is what an evaluation needs of the process that asked for it.
type host interface {
	noteGiven(values []givenValue)
	readFile(path string) ([]byte, error)
}

// localHost is the host in the process that has the Options.
type localHost struct {
	onValue func(path []string, text string)
	onRead  func(path string)
}

func (h localHost) noteGiven(values []givenValue) {
	if h.onValue == nil {
		return
	}
	for _, value := range values {
		h.onValue(value.Path, value.Text)
	}
}

func (h localHost) readFile(path string) ([]byte, error) {
	if h.onRead != nil {
		h.onRead(path)
	}
	return textfile.ReadUpTo(path, maxReadBytes)
}
