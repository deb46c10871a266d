package jobspec

import (
	"encoding/base64"
	"errors"
	"fmt"
	"path/filepath"
	"unicode/utf8"

	"github.com/hashicorp/go-cty-funcs/filesystem"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"github.com/nomaddeploy/nomad-deploy/internal/input/textfile"
)

// fileFunction makes file() or filebase64(). The library's own read without a limit.
func fileFunction(dir string, host host, encode func([]byte) (string, error)) function.Function {
	read := func(name cty.Value) (string, error) {
		expanded, err := filesystem.PathExpandFunc.Call([]cty.Value{name})
		if err != nil {
			return "", err
		}
		data, err := host.readFile(textfile.Resolve(dir, filepath.Clean(expanded.AsString())))
		if err != nil {
			return "", err
		}
		return encode(data)
	}
	return function.New(&function.Spec{
		Params: []function.Parameter{{Name: "path", Type: cty.String}},
		Type:   function.StaticReturnType(cty.String),
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
			text, err := read(args[0])
			if err != nil {
				return cty.NilVal, fmt.Errorf("cannot read %q: %w", args[0].AsString(), err)
			}
			return cty.StringVal(text), nil
		},
	})
}

func asText(data []byte) (string, error) {
	if !utf8.Valid(data) {
		return "", errors.New("it is not UTF-8 text. Use filebase64")
	}
	return string(data), nil
}

func asBase64(data []byte) (string, error) { return base64.StdEncoding.EncodeToString(data), nil }
