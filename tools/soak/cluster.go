package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/test/nomadtest"
)

// A frozen node is noticed in seconds.
const serverConfig = `
server {
  heartbeat_grace        = "4s"
  min_heartbeat_ttl      = "2s"
  failover_heartbeat_ttl = "15s"
}
telemetry { collection_interval = "1m" }`

// A template is rendered at once, and with no child process.
const clientConfig = `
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

// cluster is a server and two clients. It plays one sequence at a time, because
// a frozen node and a garbage collection touch every job.
type cluster struct {
	api     *api.Client
	server  *nomadtest.Agent
	clients []*nomadtest.Agent
	// jobs counts the sequences so far, to give each a job ID of its own.
	jobs int
}

func startCluster(ctx context.Context) (*cluster, error) {
	// Dozens of agents share the machine, so each trades memory for less processor time.
	env := []string{"GOMAXPROCS=1", "GOGC=400"}
	server, err := nomadtest.Start(ctx, nomadtest.Options{Name: "server", Servers: 1, Config: serverConfig, Env: env})
	if err != nil {
		return nil, err
	}
	c := &cluster{api: server.API, server: server}
	for _, name := range []string{"node-1", "node-2"} {
		options := nomadtest.Options{Name: name, Client: true, Join: []*nomadtest.Agent{server}, Config: clientConfig, Env: env}
		client, err := nomadtest.Start(ctx, options)
		if err != nil {
			c.stop()
			return nil, err
		}
		c.clients = append(c.clients, client)
	}
	return c, nil
}

// stop kills the agents, as mock tasks need no orderly end.
func (c *cluster) stop() {
	for _, agent := range append(c.clients, c.server) {
		agent.Kill()
		agent.Stop()
	}
}

func (c *cluster) newJobID() string {
	c.jobs++
	return fmt.Sprint("job-", c.jobs)
}

// freeze suspends the second client, and waits until the server has given it up.
func (c *cluster) freeze(ctx context.Context) error {
	return errors.Join(c.clients[1].Freeze(), c.awaitReadyNodes(ctx, 1))
}

// thaw waits until both clients are ready again.
func (c *cluster) thaw(ctx context.Context) error {
	return errors.Join(c.clients[1].Thaw(), c.awaitReadyNodes(ctx, 2))
}

func (c *cluster) awaitReadyNodes(ctx context.Context, want int) error {
	return await(ctx, fmt.Sprint(want, " ready nodes"), func() (bool, error) {
		ready, _, err := c.api.Nodes().List(&api.QueryOptions{Filter: `Status == "ready"`})
		return len(ready) == want, err
	})
}

func (c *cluster) missedHeartbeatSince(since time.Time) (bool, error) {
	stubs, _, err := c.api.Nodes().List(nil)
	if err != nil {
		return false, err
	}
	for _, stub := range stubs {
		node, _, err := c.api.Nodes().Info(stub.ID, nil)
		if err != nil {
			return false, err
		}
		for _, event := range node.Events {
			if event.Message == "Node heartbeat missed" && event.Timestamp.After(since) {
				return true, nil
			}
		}
	}
	return false, nil
}

// collectGarbage forces a collection. Nomad does not say when that is over, so this
// leaves a stopped job for it to find, and waits until that job is gone.
func (c *cluster) collectGarbage(ctx context.Context) error {
	const id = "garbage"
	garbage := api.NewBatchJob(id, id, "global", 50)
	garbage.AddTaskGroup(api.NewTaskGroup("app", 1).AddTask(api.NewTask("main", "mock_driver")))
	garbage.ParameterizedJob = &api.ParameterizedJobConfig{}
	garbage.Stop = new(true)
	_, _, err := c.api.Jobs().Register(garbage, nil)
	if err != nil {
		return err
	}
	err = c.api.System().GarbageCollect()
	if err != nil {
		return err
	}
	return await(ctx, "the garbage collection", func() (bool, error) {
		left, _, err := c.api.Jobs().PrefixList(id)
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
		case <-time.After(250 * time.Millisecond):
		}
	}
}
