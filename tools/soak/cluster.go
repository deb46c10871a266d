package main

import (
	"context"
	"fmt"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/test/nomadtest"
)

// A busy machine does not lose the node, and a template is rendered at once, with no child process.
const agentConfig = `
server { heartbeat_grace = "10m" }
client {
  template {
    disable_file_sandbox = true
    wait {
      min = "10ms"
      max = "50ms"
    }
  }
}
telemetry { collection_interval = "1m" }`

// cluster is one agent. It plays one sequence at a time, because a garbage collection touches every job.
type cluster struct {
	*nomadtest.Agent
	// sequences counts those so far, to give each a name of its own.
	sequences int
}

func startCluster(ctx context.Context) (*cluster, error) {
	// Many agents share the machine.
	agent, err := nomadtest.Start(ctx, nomadtest.Options{Config: agentConfig, Env: []string{"GOMAXPROCS=1"}})
	return &cluster{Agent: agent}, err
}

func (c *cluster) newName() string {
	c.sequences++
	return fmt.Sprint("shop", c.sequences)
}

// collectGarbage forces a collection. Nomad does not say when that is over, so this
// leaves a stopped job for it to find, and waits until that job is gone.
func (c *cluster) collectGarbage(ctx context.Context) error {
	const id = "garbage"
	garbage := api.NewBatchJob(id, id, c.Region, 50)
	garbage.AddTaskGroup(api.NewTaskGroup("app", 1).AddTask(api.NewTask("main", "mock_driver")))
	garbage.ParameterizedJob = &api.ParameterizedJobConfig{}
	garbage.Stop = new(true)
	_, _, err := c.API.Jobs().Register(garbage, nil)
	if err != nil {
		return err
	}
	err = c.API.System().GarbageCollect()
	if err != nil {
		return err
	}
	return await(ctx, "the garbage collection", func() (bool, error) {
		left, _, err := c.API.Jobs().PrefixList(id)
		return len(left) == 0, err
	})
}

// stuckError says that Nomad did not get to a state in time. That is no fault of the program's.
type stuckError struct{ waitingFor string }

func (e stuckError) Error() string { return "gave up waiting for " + e.waitingFor }

// await asks until isDone is true or fails.
func await(ctx context.Context, what string, isDone func() (bool, error)) error {
	deadline := time.After(time.Minute)
	for {
		done, err := isDone()
		if done || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-deadline:
			return stuckError{what}
		case <-time.After(150 * time.Millisecond):
		}
	}
}
