package artifact

import (
	"os"

	"github.com/landlock-lsm/go-landlock/landlock"
	"github.com/landlock-lsm/go-landlock/landlock/syscall"
)

// Confined reports whether downloads are kept from the runner's files.
func Confined() bool {
	abi, err := syscall.LandlockGetABIVersion()
	return err == nil && abi >= minimumABI
}

// Before this, Landlock forbids every rename between directories, which git needs.
const minimumABI = 2

// confine leaves this process and its children the system's programs, what a
// network client reads, and dir.
func confine(dir string, readable []string) error {
	if !Confined() {
		return nil
	}
	rules := []landlock.Rule{landlock.RWDirs(dir).WithRefer(), landlock.RWFiles(os.DevNull)}
	for _, path := range append([]string{
		"/usr", "/bin", "/sbin", "/lib", "/lib64", "/nix/store", "/dev/random", "/dev/urandom",
		"/etc/ssl", "/etc/pki", "/etc/ca-certificates", "/etc/crypto-policies", "/etc/gnutls", "/etc/ld.so.cache",
		"/etc/resolv.conf", "/etc/hosts", "/etc/host.conf", "/etc/nsswitch.conf", "/etc/gai.conf", "/etc/services",
		"/etc/passwd", "/etc/group", "/etc/localtime", "/etc/mercurial",
		"/etc/ssh/ssh_config", "/etc/ssh/ssh_config.d", "/etc/ssh/ssh_known_hosts",
	}, readable...) {
		switch info, err := os.Stat(path); {
		case err != nil:
		case info.IsDir():
			rules = append(rules, landlock.RODirs(path))
		default:
			rules = append(rules, landlock.ROFiles(path))
		}
	}
	return landlock.V5.BestEffort().RestrictPaths(rules...)
}
