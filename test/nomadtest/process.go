package nomadtest

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

// process is a program that a test runs. The zero process has not been launched.
type process struct {
	cmd    *exec.Cmd
	exited chan struct{}
}

// launch gives the program dir as its home, and writes its output to the file "log" there.
func (p *process) launch(dir, program string, args []string, env ...string) error {
	log, err := os.Create(filepath.Join(dir, "log"))
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(program, args...)
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "CHECKPOINT_DISABLE=1"}, env...)
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return err
	}
	p.cmd, p.exited = cmd, make(chan struct{})
	go func() {
		_ = cmd.Wait()
		close(p.exited)
	}()
	return nil
}

// await tries until try has no error.
func (p *process) await(ctx context.Context, try func() error) (err error) {
	for deadline := time.Now().Add(90 * time.Second); time.Now().Before(deadline); {
		if err = try(); err == nil {
			return nil
		}
		select {
		case <-p.exited:
			return errors.New("it has exited")
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(100 * time.Millisecond):
		}
	}
	return err
}

func (p *process) kill() {
	if p.cmd != nil {
		_ = p.cmd.Process.Kill()
		<-p.exited
	}
}
