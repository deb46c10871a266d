// Package textfile reads users' files however their editors saved them.
package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
)

// MaxBytes is the size of the largest file that is read.
const MaxBytes = 16 << 20

func tooLarge(limit int) error {
	return fmt.Errorf("the file is larger than %d MB. Move large data into an artifact", limit>>20)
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

// Decode returns data as UTF-8 with LF line ends and no byte-order mark. It
// takes UTF-8 and UTF-16. With an error comes its line, or 0.
func Decode(data []byte) (text []byte, line int, err error) {
	if len(data) > MaxBytes {
		return nil, 0, tooLarge(MaxBytes)
	}
	if order, ok := utf16Order(data); ok {
		if data, err = unicode.UTF16(order, unicode.IgnoreBOM).NewDecoder().Bytes(data); err != nil {
			return nil, 0, fmt.Errorf("the file is broken UTF-16 (%w). Save it as UTF-8", err)
		}
	}
	data = bytes.TrimLeft(data, "\uFEFF")
	data = bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
	if !bytes.Contains(data, []byte("\n")) {
		data = bytes.ReplaceAll(data, []byte("\r"), []byte("\n"))
	}
	for text := range bytes.Lines(data) {
		line++
		if !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0 {
			return nil, line, errors.New("this line is not UTF-8 or UTF-16 text. Save the file as UTF-8")
		}
	}
	return data, 0, nil
}

// utf16Order goes by the byte-order mark, or by the zero byte that UTF-16
// gives the ASCII character that every such file starts with.
func utf16Order(data []byte) (unicode.Endianness, bool) {
	switch {
	case len(data) < 2:
	case data[0] == 0xFF && data[1] == 0xFE, data[0] != 0 && data[1] == 0:
		return unicode.LittleEndian, true
	case data[0] == 0xFE && data[1] == 0xFF, data[0] == 0 && data[1] != 0:
		return unicode.BigEndian, true
	}
	return unicode.LittleEndian, false
}
