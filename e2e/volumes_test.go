package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
	"github.com/nomaddeploy/nomad-deploy/test/nomadtest"
)

func claim(kind, source, more string) string {
	return fmt.Sprintf("volume \"data\" {\ntype = %q\nsource = %q\n%s\n}\n", kind, source, more)
}

func TestEveryFieldOfACSIVolumeReachesThePlugin(t *testing.T) {
	w := offline(t).on(ownAgent(t, nomadtest.Options{ACL: true}))
	w.env["NOMAD_TOKEN"] = w.token(capabilities("submit-job", "read-job", "read-logs", "csi-read-volume", "csi-write-volume", "csi-mount-volume", "csi-register-plugin") + `
plugin { policy = "read" }`)
	w.env["DEPLOY_SECRET_DISK_KEY"] = "disk-secret"
	plugin := w.listed("plugin", job{
		Script: fmt.Sprintf("%s=%s exec %s", csiRecords, w.dir, must(os.Executable())(t)), Task: "csi_plugin {\nid = \"disks\"\ntype = \"monolith\"\n}",
	})
	// Neither driver of these agents can mount a CSI volume, so the claimant waits for a dispatch.
	db := w.listed("db", job{Type: "batch", Job: "parameterized {}", Group: claim("csi", "database", "access_mode = \"multi-node-multi-writer\"\nattachment_mode = \"file-system\"")})
	const volumes = `volumes:
  database:
    type: csi
    plugin: disks
    capacity: {min: 3GiB, max: 4GiB}
    access-mode: multi-node-multi-writer
    filesystem: ext4
    mount-flags: [noatime]
    topology: {zone: a}
    parameters: {type: gp3}
    secrets: [DISK_KEY]
  plain: {type: csi, plugin: disks}
  adopted: {type: csi, plugin: disks, external-id: vol-0abc}
`
	w.run("deploy", w.manifest(db, volumes)).is("rejected/volume").says(`the CSI plugin "disks"`).wroteNothing()
	w.run("deploy", w.manifest(db, plugin, volumes)).is("registered").hides("disk-secret")
	created := w.read("CreateVolume")
	for method, fields := range map[string][]string{
		"CreateVolume": {
			`"name":"database","capacityRange":{"requiredBytes":"3221225472","limitBytes":"4294967296"}`,
			`"mount":{"fsType":"ext4","mountFlags":["noatime"]},"accessMode":{"mode":"MULTI_NODE_MULTI_WRITER"}`,
			`"parameters":{"type":"gp3"}`, `"secrets":{"DISK_KEY":"disk-secret"}`, `"requisite":[{"segments":{"zone":"a"}}]`,
			`"name":"plain","capacityRange":{"requiredBytes":"1073741824","limitBytes":"2147483648"}`, `"mount":{"fsType":"xfs"},"accessMode":{"mode":"SINGLE_NODE_WRITER"}`,
		},
		"ValidateVolumeCapabilities": {`"volumeId":"vol-0abc"`},
	} {
		for _, field := range fields {
			if !strings.Contains(w.read(method), field) {
				t.Errorf("%s lacks %s:\n%s", method, field, w.read(method))
			}
		}
	}
	equal(t, "the number of volumes created", strings.Count(created, "\n"), 2)

	w.run("deploy", w.manifest(db, plugin, volumes)).is("registered").changed(false)
	w.run("deploy", w.manifest(db, plugin, strings.NewReplacer("3GiB", "4GiB", "ext4", "btrfs", "gp3", "io2", "zone: a", "zone: b", "0abc", "1").Replace(volumes))).
		is("rejected/volume").says("the capacity", "the filesystem", "the parameter type", "the topology zone", "the external ID")
	w.run("plan", w.manifest(db, plugin, strings.NewReplacer("3GiB", "1GiB", "4GiB", "2GiB").Replace(volumes))).is("planned").changed(false).warns(result.CodeVolume)
	w.run("stop", w.manifest(db, plugin, volumes), "--purge").is("done")
	equal(t, "later requests to create or delete", w.read("CreateVolume")+w.read("DeleteVolume"), created)
}

func TestHostVolumes(t *testing.T) {
	w := current(t)
	release := func(plugin, claimed string) string {
		return w.manifest(w.listed("web", job{Group: claimed}), fmt.Sprintf("volumes:\n  %s: {type: host, plugin: %s}\n", w.id, plugin))
	}
	w.run("check", release("mkdir", claim("csi", w.id, ""))).is("rejected/volume").says(`type = "csi"`)
	w.run("deploy", release("nope", claim("host", w.id, ""))).is("rejected/volume").ended("web:skipped").concludes("nope").wroteNothing()

	w.through(loseFirst("/host/create", drop))
	w.run("deploy", release("mkdir", claim("host", w.id, "read_only = true"))).is("healthy")
	w.run("deploy", release("nope", claim("host", w.id, ""))).is("rejected/volume").says(`exists with the plugin "mkdir"`)
}

func TestHostVolumesNeedANewServer(t *testing.T) {
	w := online(t, nomadtest.Options{Version: nomadtest.Older})
	w.run("deploy", w.manifest(w.listed("web", job{}), "volumes:\n  data: {type: host, plugin: mkdir}\n")).is("rejected/nomad-error").says("1.10 or later").wroteNothing()
}
