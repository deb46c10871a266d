package child

import (
	"os/exec"
	"strconv"
)

func startOwnGroup(*exec.Cmd) {}

// killGroup ends the child together with the programs that it started.
func killGroup(cmd *exec.Cmd) error {
	_ = exec.Command("taskkill", "/T", "/F", "/PID", strconv.Itoa(cmd.Process.Pid)).Run()
	return cmd.Process.Kill()
}
