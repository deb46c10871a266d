//go:build !linux

package artifact

// Confined reports whether downloads are kept from the runner's files.
func Confined() bool { return false }

func confine(string, []string) error { return nil }
