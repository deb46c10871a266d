// Package textfile reads users' files however their editors saved them.
package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxBytes is the size of the largest file that is read.
const MaxBytes = 16 << 20

func tooLarge(limit int) error {
	return fmt.Errorf("the file is larger than %d MB. Move large data into an artifact", limit>>20)
}

// Resolve returns the path of a name that starts at dir, unless it is absolute.
func Resolve(dir, name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(dir, name)
}

// Read returns a file's bytes. Its errors leave naming the file to the caller.
func Read(path string) ([]byte, error) { return ReadUpTo(path, MaxBytes) }

// ReadUpTo is Read with another limit than MaxBytes.
func ReadUpTo(path string, limit int) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, withoutPath(err)
	}
	defer file.Close()
	return readAll(file, limit)
}

// ReadFrom reads r to its end, unless that is past MaxBytes.
func ReadFrom(r io.Reader) ([]byte, error) { return readAll(r, MaxBytes) }

func readAll(r io.Reader, limit int) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, int64(limit)+1))
	if len(data) > limit {
		return nil, tooLarge(limit)
	}
	return data, withoutPath(err)
}

func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

// Decode returns data as UTF-8 with LF line ends and no byte-order mark. It takes
// UTF-8, and UTF-16 that has such a mark. With an error comes its line, or 0.
func Decode(data []byte) (text []byte, line int, err error) {
	if len(data) > MaxBytes {
		return nil, 0, tooLarge(MaxBytes)
	}
	text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, 0, fmt.Errorf("the file is broken UTF-16 (%w). Save it as UTF-8", err)
	}
	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	for content := range bytes.Lines(text) {
		line++
		switch {
		case bytes.IndexByte(content, 0) >= 0:
			return nil, line, errors.New("this line has a zero byte, as UTF-16 with no byte-order mark has. Save the file as UTF-8")
		case !utf8.Valid(content):
			return nil, line, errors.New("this line is not UTF-8 or UTF-16 text. Save the file as UTF-8")
		}
	}
	if bytes.HasPrefix(text, []byte("\uFEFF")) {
		return nil, 1, errors.New("the file starts with two byte-order marks. Save it as UTF-8 with none")
	}
	if bytes.Contains(text, []byte("\r")) && !bytes.Contains(text, []byte("\n")) {
		return nil, 1, errors.New("the file's lines end in CR alone. Save it with LF or CRLF line ends")
	}
	return text, 0, nil
}

// ReadPEM takes the value of an input that is PEM text, or a path that starts at dir.
// Its error never quotes a long value, which may be a key that has lost its header.
func ReadPEM(input, value, dir string) ([]byte, error) {
	if strings.Contains(value, "-----BEGIN") {
		return []byte(strings.ReplaceAll(value, `\n`, "\n")), nil
	}
	data, err := Read(Resolve(dir, value))
	if err != nil {
		if len(value) > 150 || strings.Contains(value, "\n") {
			return nil, fmt.Errorf("%s is neither a file nor PEM text, which starts with -----BEGIN. If it is base64, decode it first", input)
		}
		return nil, fmt.Errorf("%s: cannot read %s (%w). Give a path, or the PEM text itself", input, value, err)
	}
	return data, nil
}
