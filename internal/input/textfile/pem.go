package textfile

import (
	"fmt"
	"path/filepath"
	"strings"
)

// ReadPEM takes the value of an input that is PEM text, or a path that starts at dir.
// Its error never quotes a long value, which may be a key that has lost its header.
func ReadPEM(input, value, dir string) ([]byte, error) {
	if strings.Contains(value, "-----BEGIN") {
		return []byte(strings.ReplaceAll(value, `\n`, "\n")), nil
	}
	path := value
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	data, err := Read(path)
	if err != nil {
		if len(value) > 150 || strings.Contains(value, "\n") {
			return nil, fmt.Errorf("%s is neither a file nor PEM text, which starts with -----BEGIN. If it is base64, decode it first", input)
		}
		return nil, fmt.Errorf("%s: cannot read %s (%w). Give a path, or the PEM text itself", input, value, err)
	}
	return data, nil
}
