package jobspec

import (
	"bytes"

	"github.com/nomaddeploy/nomad-deploy/internal/input/textfile"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// prepare returns clean text of a shape that the parsers can take.
func prepare(file string, data []byte) ([]byte, result.Findings) {
	src, line, err := textfile.Decode(data)
	if err != nil {
		return nil, refuse(file, line, "%v.", err)
	}
	return src, checkShape(file, src)
}

func lineAt(src []byte, offset int) int {
	return 1 + bytes.Count(src[:min(offset, len(src))], []byte("\n"))
}

func refuse(file string, line int, format string, args ...any) result.Findings {
	return result.Findings{result.Errorf(result.CodeJobFile, format, args...).At(result.Place{File: file, Line: line})}
}
