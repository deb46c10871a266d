package artifact

import (
	"archive/tar"
	"bufio"
	"bytes"
	"compress/bzip2"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zip"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"

	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// go-getter writes an archive's links as plain files, so only the headers show
// them. This file reads the headers, and unpacks nothing.

// maxListed keeps a listing in memory when the entry limit is switched off.
const maxListed = 1_000_000

// listArchive fills in l from the file, whose format is a go-getter suffix.
func listArchive(l *listing, file, format string, limits Limits) error {
	if format == "zip" {
		l.Shape = shapeZip
		return listZip(l, file, limits)
	}
	f, err := os.Open(file)
	if err != nil {
		return err
	}
	defer f.Close()
	if format == "tar" {
		l.Shape = shapeTar
		return listTar(l, f, limits)
	}
	return listStream(l, f, format, limits)
}

// listStream is listArchive for a compressed tar or file.
func listStream(l *listing, r io.Reader, format string, limits Limits) error {
	stream, err := decompress(bufio.NewReaderSize(r, 256<<10), format)
	if err != nil {
		return err
	}
	if strings.HasPrefix(format, "t") {
		l.Shape = shapeTar
		return listTar(l, stream, limits)
	}
	l.Shape, l.Entries = shapeCompressed, []entry{{}}
	if limits.Unpacked > 0 {
		stream = io.LimitReader(stream, limits.Unpacked+1)
	}
	size, err := io.Copy(io.Discard, stream)
	return errors.Join(err, limits.checkSize(size))
}

func decompress(r io.Reader, format string) (io.Reader, error) {
	switch {
	case strings.HasSuffix(format, "gz"):
		return gzip.NewReader(r)
	case strings.HasSuffix(format, "bz2"):
		return bzip2.NewReader(r), nil
	case strings.HasSuffix(format, "xz"):
		return xz.NewReader(r)
	default:
		return zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true))
	}
}

func listTar(l *listing, r io.Reader, limits Limits) error {
	archive := tar.NewReader(r)
	var size int64
	for count := 1; ; count++ {
		// go-getter counts the end of a tar as an entry, so one fewer fits.
		if err := limits.checkCount(count, limits.Entries-1); err != nil {
			return err
		}
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if header.Typeflag == tar.TypeXGlobalHeader {
			continue
		}
		size += header.Size
		if err := limits.checkSize(size); err != nil {
			return err
		}
		e := entryOf(header.Name, header.FileInfo().Mode())
		e.Target = header.Linkname
		if header.Typeflag == tar.TypeLink {
			e.Kind = kindHardLink
		}
		if len(e.Name) > maxName || len(e.Target) > maxName {
			return errLongName
		}
		l.Entries = append(l.Entries, e)
	}
}

const maxName = 4096

var errLongName = fmt.Errorf("an entry's name or target is longer than %d bytes", maxName)

func listZip(l *listing, file string, limits Limits) error {
	archive, err := zip.OpenReader(file)
	if err != nil {
		return err
	}
	defer archive.Close()
	if err := limits.checkCount(len(archive.File), limits.Entries); err != nil {
		return err
	}
	var size int64
	for _, member := range archive.File {
		size += int64(min(member.UncompressedSize64, 1<<50))
		if err := limits.checkSize(size); err != nil {
			return err
		}
		e := entryOf(member.Name, member.Mode())
		// Reading every member checks its CRC and method, which the client trips on too.
		head, err := readZipMember(member)
		if err != nil {
			return fmt.Errorf("%s: %w", member.Name, err)
		}
		if e.Kind == kindSymlink {
			e.Target = string(head)
		}
		if len(e.Name) > maxName || len(e.Target) > maxName {
			return errLongName
		}
		l.Entries = append(l.Entries, e)
	}
	return nil
}

func readZipMember(member *zip.File) (head []byte, err error) {
	r, err := member.Open()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	if head, err = io.ReadAll(io.LimitReader(r, maxName+1)); err == nil {
		_, err = io.Copy(io.Discard, r)
	}
	return head, err
}

func entryOf(name string, mode fs.FileMode) entry {
	e := entry{Name: name}
	switch {
	case mode.IsDir():
		e.Kind = kindDir
	case mode&fs.ModeSymlink != 0:
		e.Kind = kindSymlink
	case !mode.IsRegular():
		e.Kind = kindSpecial
	default:
		e.Setuid = mode&(fs.ModeSetuid|fs.ModeSetgid) != 0
	}
	return e
}

func (l Limits) checkCount(count, fit int) error {
	if l.Entries > 0 && count > l.Entries {
		return &failure{Code: result.CodeArtifactLimit, Message: fmt.Sprintf(
			"it has more than the %d entries that a client unpacks under its limit of %d. Raise artifact.decompression_file_count_limit in the clients' configuration and the artifact-max-entries input, or set archive = false and unpack it in the task",
			fit, l.Entries)}
	}
	if count > maxListed {
		return &failure{Code: result.CodeArtifactUnverified, Message: fmt.Sprintf("it has more than the %d entries that we list", maxListed)}
	}
	return nil
}

func (l Limits) checkSize(size int64) error {
	if l.Unpacked > 0 && size > l.Unpacked {
		return &failure{Code: result.CodeArtifactLimit, Message: fmt.Sprintf(
			"it unpacks to more than a client's limit of %s. Raise artifact.decompression_size_limit in the clients' configuration and the artifact-max-unpacked input",
			result.Size(l.Unpacked))}
	}
	return nil
}

// sniff names the format of a file by its first bytes, or returns "".
func sniff(file string) string {
	head := make([]byte, 512)
	if f, err := os.Open(file); err == nil {
		n, _ := io.ReadFull(f, head)
		head = head[:n]
		_ = f.Close()
	}
	for magic, format := range map[string]string{"\x1f\x8b": "gz", "PK\x03\x04": "zip", "BZh": "bz2", "\xfd7zXZ": "xz", "\x28\xb5\x2f\xfd": "zst"} {
		if bytes.HasPrefix(head, []byte(magic)) {
			return format
		}
	}
	if len(head) > 262 && string(head[257:262]) == "ustar" {
		return "tar"
	}
	if text := bytes.ToLower(bytes.TrimSpace(head)); bytes.HasPrefix(text, []byte("<!doctype html")) || bytes.HasPrefix(text, []byte("<html")) {
		return "html"
	}
	return ""
}
