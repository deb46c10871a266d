package nomadtest

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	"github.com/ProtonMail/go-crypto/openpgp/packet"

	"github.com/nomaddeploy/nomad-deploy/test/fixture"
)

func TestDownloadIsVerified(t *testing.T) {
	signer, err := openpgp.NewEntity("releases", "", "releases@example.com", &packet.Config{Algorithm: packet.PubKeyAlgoEdDSA})
	if err != nil {
		t.Fatal(err)
	}
	const name, dir = "nomad_1.2.3.zip", "nomad/1.2.3/"
	genuine, forged := fixture.Zip(fixture.Entry{Name: "nomad", Body: "genuine"}), fixture.Zip(fixture.Entry{Name: "nomad", Body: "forged"})
	sumsOf := func(archive []byte) []byte { return []byte(fixture.Checksum(archive)[7:] + "  " + name + "\n") }
	var key, signature bytes.Buffer
	armored, err := armor.Encode(&key, openpgp.PublicKeyType, nil)
	if err = errors.Join(err, signer.Serialize(armored), armored.Close(), openpgp.DetachSign(&signature, signer, bytes.NewReader(sumsOf(genuine)), nil)); err != nil {
		t.Fatal(err)
	}

	for what, c := range map[string]struct{ archive, sums []byte }{
		"genuine": {genuine, sumsOf(genuine)}, "forged archive": {forged, sumsOf(genuine)}, "forged checksums": {forged, sumsOf(forged)},
	} {
		site := fixture.NewServer("")
		site.File(dir+"sums", c.sums)
		site.File(dir+"nomad_SHA256SUMS.sig", signature.Bytes())
		archiveURL := site.File(dir+name, c.archive)
		site.Handle(dir+"index.json", func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			_, _ = fmt.Fprintf(w, `{"name": "nomad", "version": "1.2.3", "shasums": "sums", "shasums_signature": "nomad_SHA256SUMS.sig",
				"builds": [{"os": %q, "arch": %q, "filename": %q, "url": %q}]}`, runtime.GOOS, runtime.GOARCH, name, archiveURL)
		})
		into := t.TempDir()
		_, err := Release{URL: site.URL, PublicKey: key.String()}.Download(t.Context(), "1.2.3", into)
		site.Close()
		got, _ := os.ReadFile(filepath.Join(into, "nomad"))
		if want := what == "genuine"; (err == nil) != want || (len(got) > 0) != want {
			t.Errorf("%s: installed %q, with the error %v", what, got, err)
		}
	}
}
