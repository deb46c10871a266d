package artifact

import (
	"cmp"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// missingCredentials names the opt-in without which a cloud SDK would go
// looking for credentials, at the metadata address among other places.
func (s Settings) missingCredentials(req request) string {
	u, err := url.Parse(req.URL)
	ownKeys := err == nil && u.Query().Has("aws_access_key_id") && !u.Query().Has("aws_profile")
	switch {
	case req.Getter == "s3" && !ownKeys && !slices.Contains(s.Credentials, "aws"):
		return "aws"
	case req.Getter == "gcs" && !slices.Contains(s.Credentials, "gcs"):
		return "gcs"
	}
	return ""
}

// grant decides all that a child gets of the runner: it returns the child's
// environment, and sets the request's limits and readable paths. Credentials
// go only to the getter that uses them.
func (s Settings) grant(req *request) []string {
	req.Limits = s.Limits
	if req.Unpack {
		req.Limits.Unpacked = min(cmp.Or(s.Limits.Unpacked, s.Limits.Download), s.Limits.Download)
	}
	env := map[string]string{
		"HOME": req.Dir, "USERPROFILE": req.Dir, "TMPDIR": req.Dir, "TMP": req.Dir,
		"GIT_TERMINAL_PROMPT": "0", "GIT_ALLOW_PROTOCOL": "http:https:ssh:git", "GIT_CONFIG_NOSYSTEM": "1", "LC_ALL": "C",
		"AWS_EC2_METADATA_DISABLED": "true",
		// ssh finds the user's keys by the password file, whatever HOME says.
		"GIT_SSH_COMMAND": "ssh -F /dev/null -o BatchMode=yes -o ConnectTimeout=20 -o IdentitiesOnly=yes -o IdentityFile=/dev/null" +
			" -o UserKnownHostsFile=/dev/null -o StrictHostKeyChecking=accept-new -o LogLevel=ERROR",
	}
	pass := func(names ...string) {
		for _, name := range names {
			if value := s.Environ[name]; value != "" {
				env[name] = value
			}
		}
	}
	// passPath hands on a file that a variable names, or that lies in the home directory.
	passPath := func(name, inHome string) {
		path := s.Environ[name]
		if home := cmp.Or(s.Environ["HOME"], s.Environ["USERPROFILE"]); path == "" && inHome != "" && home != "" {
			path = filepath.Join(home, inHome)
		}
		if _, err := os.Stat(path); err == nil {
			env[name], _ = filepath.Abs(path)
			req.Readable = append(req.Readable, env[name])
		}
	}
	pass("PATH", "Path", "SystemRoot", "SYSTEMROOT", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy")
	for _, name := range []string{"SSL_CERT_FILE", "SSL_CERT_DIR", "GIT_SSL_CAINFO"} {
		passPath(name, "")
	}
	if file := env["SSL_CERT_FILE"]; file != "" && env["GIT_SSL_CAINFO"] == "" {
		env["GIT_SSL_CAINFO"] = file
	}

	allowed := func(credential string, getters ...string) bool {
		return slices.Contains(s.Credentials, credential) && slices.Contains(getters, req.Getter)
	}
	if allowed("aws", "s3") {
		delete(env, "AWS_EC2_METADATA_DISABLED")
		for name := range s.Environ {
			if strings.HasPrefix(name, "AWS_") {
				pass(name)
			}
		}
		passPath("AWS_SHARED_CREDENTIALS_FILE", ".aws/credentials")
		passPath("AWS_CONFIG_FILE", ".aws/config")
		passPath("AWS_WEB_IDENTITY_TOKEN_FILE", "")
		passPath("AWS_CA_BUNDLE", "")
	}
	if allowed("gcs", "gcs") {
		pass("GOOGLE_OAUTH_ACCESS_TOKEN", "STORAGE_EMULATOR_HOST")
		passPath("GOOGLE_APPLICATION_CREDENTIALS", ".config/gcloud/application_default_credentials.json")
	}
	if allowed("netrc", "http", "https", "git") {
		passPath("NETRC", ".netrc")
		if req.Netrc = env["NETRC"] != ""; req.Netrc {
			// git reads only ~/.netrc. Without the link its fetch is "not verified".
			_ = os.Symlink(env["NETRC"], filepath.Join(req.Dir, ".netrc"))
		}
	}
	if allowed("ssh", "git", "hg") {
		env["GIT_SSH_COMMAND"] = "ssh -o BatchMode=yes -o ConnectTimeout=20"
		pass("SSH_AUTH_SOCK")
		req.Readable = append(req.Readable, filepath.Join(s.Environ["HOME"], ".ssh"))
	}
	if req.Getter == "git" {
		req.Readable = append(req.Readable, gitInstallation()...)
	}

	var environ []string
	for name, value := range env {
		environ = append(environ, name+"="+value)
	}
	return environ
}

// gitInstallation returns the directories of a git outside the system's.
func gitInstallation() []string {
	git, err := exec.LookPath("git")
	if err == nil {
		git, err = filepath.EvalSymlinks(git)
	}
	if err != nil {
		return nil
	}
	prefix := filepath.Dir(filepath.Dir(git))
	return []string{filepath.Dir(git), filepath.Join(prefix, "lib"), filepath.Join(prefix, "libexec"), filepath.Join(prefix, "share", "git-core"), filepath.Join(prefix, "ssl")}
}
