package jobspec

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/go-cty-funcs/filesystem"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// pathFunctions makes the functions that look at files. Those that read one look in the working
// directory, and then beside the job file. fileexists and fileset have an answer either way, on
// which a job may rely. So they look only in the first place, and warn if the second would differ.
type pathFunctions struct {
	opts  Options
	host  host
	warnf func(format string, args ...any)
}

// beside returns the options for the second look at a path, if there is to be one.
func (p pathFunctions) beside(name string) (Options, bool) {
	second := p.opts
	second.Dir = p.opts.Beside
	isRelative := !filepath.IsAbs(name) && !strings.HasPrefix(name, "~")
	return second, isRelative && second.Dir != "" && realPath(second.Dir) != realPath(p.opts.Dir) && second.confine(name) == nil
}

func (o Options) has(name string) bool {
	info, err := os.Stat(filepath.Join(o.Dir, name))
	return err == nil && !info.IsDir() && o.confine(name) == nil
}

// startOf returns the options whose Dir a file's name starts at.
func (p pathFunctions) startOf(name string) Options {
	if second, mayLook := p.beside(name); mayLook && !p.opts.has(name) && second.has(name) {
		return second
	}
	return p.opts
}

func (p pathFunctions) reader(encode func([]byte) (string, error)) function.Function {
	in := func(o Options) function.Function { return guarded(fileFunction(o.Dir, p.host, encode), o.confinePath) }
	return like(in(p.opts), func(args []cty.Value) (cty.Value, error) {
		name := args[0].AsString()
		second, mayLook := p.beside(name)
		if mayLook && p.opts.has(name) && second.has(name) {
			p.compare(filepath.Join(p.opts.Dir, name), filepath.Join(second.Dir, name))
		}
		value, err := in(p.startOf(name)).Call(args)
		if err != nil && mayLook && !p.opts.has(name) && !second.has(name) {
			return value, fmt.Errorf("%w, neither in %s nor beside the job file", err, p.opts.Dir)
		}
		return value, err
	})
}

// compare says nothing of a file that cannot be read: if it is the one that counts, file() fails.
func (p pathFunctions) compare(read, other string) {
	otherData, otherErr := p.host.readFile(other)
	data, err := p.host.readFile(read)
	if err == nil && otherErr == nil && !bytes.Equal(data, otherData) {
		p.warnf("file() reads %s, and not the different %s beside the job file. To read that one, set working-directory, or write its whole path.", read, other)
	}
}

const onlyBeside = "%s() finds nothing for %q in %s, though it would beside the job file. To have it look there, set working-directory."

func (p pathFunctions) fileExists() function.Function {
	exists := guarded(filesystem.MakeFileExistsFunc(p.opts.Dir), p.opts.confinePath)
	return like(exists, func(args []cty.Value) (cty.Value, error) {
		if name := args[0].AsString(); p.startOf(name).Dir != p.opts.Dir {
			p.warnf(onlyBeside, "fileexists", name, p.opts.Dir)
		}
		return exists.Call(args)
	})
}

func (p pathFunctions) fileSet() function.Function {
	in := func(o Options) function.Function { return guarded(filesystem.MakeFileSetFunc(o.Dir), o.confinePattern) }
	return like(in(p.opts), func(args []cty.Value) (cty.Value, error) {
		names, err := in(p.opts).Call(args)
		if second, mayLook := p.beside(args[0].AsString()); mayLook && err == nil && names.LengthInt() == 0 {
			if others, err := in(second).Call(args); err == nil && others.LengthInt() > 0 {
				p.warnf(onlyBeside, "fileset", filepath.Join(args[0].AsString(), args[1].AsString()), p.opts.Dir)
			}
		}
		return names, err
	})
}

// warnOfPath gives each warning once, as a function may be called many times.
func (d *decoder) warnOfPath(format string, args ...any) {
	warning := result.Warnf(result.CodeJobFile, format, args...).At(result.Place{File: d.spec.File})
	if !slices.Contains(d.findings, warning) {
		d.findings = append(d.findings, warning)
	}
}
