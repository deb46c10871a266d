package nomadtest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"
)

// Options shapes an agent. The zero Options is one node of the Current version
// that is both server and client.
type Options struct {
	Version, Name string
	// Region is the agent's region. By default that is Nomad's own, global, for the Older version
	// and with TLS, and HomeRegion otherwise. So the tests meet both.
	Region string

	// Servers makes the agent one of that many servers, and no client.
	Servers int
	// Client makes the agent a client only.
	Client bool
	// Join lists servers that are already running.
	Join []*Agent
	// ACL turns ACLs on, and sets Agent.Token.
	ACL bool
	// TLS turns mutual TLS on.
	TLS *Certificates
	// Consul and Vault are servers for the agent to use.
	Consul *Consul
	Vault  *Vault
	// Config is more agent configuration, in HCL.
	Config string
	Env    []string
}

// HomeRegion is the region of most agents.
const HomeRegion = "north"

func (o Options) region() string {
	switch {
	case o.Region != "":
		return o.Region
	case len(o.Join) > 0:
		return o.Join[0].Region
	case o.Version == Older, o.TLS != nil:
		return api.GlobalRegion
	}
	return HomeRegion
}

// Agent is a running nomad process.
type Agent struct {
	Address string
	// Version is the version of Nomad.
	Version string
	Region  string
	// Token is a management token, if ACLs are on.
	Token string
	// API is a client with full access.
	API *api.Client
	// Dir holds the agent's data and its log.
	Dir string
	// RPC is the address that other agents call.
	RPC string

	ports *Ports
	serf  string
	process
}

// By default an agent probes cloud metadata addresses, Consul and an update
// service. With this and stackConfig, it talks to nothing but loopback.
const baseConfig = `
name                 = %[1]q
data_dir             = %[2]q
bind_addr            = "127.0.0.1"
log_level            = "WARN"
disable_update_check = true
ports {
  http = %[3]d
  rpc  = %[4]d
  serf = %[5]d
}
advertise {
  http = "127.0.0.1"
  rpc  = "127.0.0.1"
  serf = "127.0.0.1"
}
client {
  network_interface        = "lo"
  cpu_total_compute        = 200000
  memory_total_mb          = 200000
  gc_max_allocs            = 5000
  gc_disk_usage_threshold  = 100
  gc_inode_usage_threshold = 100
  options = {
    "driver.allowlist" = "raw_exec,mock_driver"
  }
}
consul {
  auto_advertise   = false
  server_auto_join = false
  client_auto_join = false
}
# Nomad 1.9 dates every deployment to 1970, and so would collect a failed one at any moment.
server { deployment_gc_threshold = "1000000h" }
plugin "raw_exec" {
  config { enabled = true }
}
`

// Start returns once the agent can do its work. The caller must Stop it.
func Start(ctx context.Context, opts Options) (*Agent, error) {
	version := cmp.Or(opts.Version, Current)
	binary, err := Binary(ctx, version)
	if err != nil {
		return nil, err
	}
	// A short path, because sockets are made under it.
	dir, err := os.MkdirTemp("", "nd")
	if err == nil {
		err = os.Chmod(dir, 0o755)
	}
	if err != nil {
		return nil, err
	}
	ports := ReservePorts()
	port := ports.First
	a := &Agent{
		Version: version, Region: opts.region(), ports: ports,
		Dir: dir, Address: fmt.Sprintf("http://127.0.0.1:%d", port),
		RPC: fmt.Sprintf("127.0.0.1:%d", port+1), serf: fmt.Sprintf("127.0.0.1:%d", port+2),
	}
	args := []string{"agent"}
	if opts.Servers == 0 && !opts.Client {
		args = append(args, "-dev")
	}
	base := fmt.Sprintf(baseConfig, cmp.Or(opts.Name, "node-1"), filepath.Join(dir, "data"), port, port+1, port+2)
	for i, text := range []string{base, roleConfig(opts), stackConfig(opts), opts.Config} {
		file := filepath.Join(dir, fmt.Sprintf("%d.hcl", i))
		err, args = errors.Join(err, os.WriteFile(file, []byte(text), 0o600)), append(args, "-config", file)
	}
	if err == nil {
		// Many agents share the machine, so each trades memory for less processor time. So do the two helpers that it starts for a task.
		err = a.launch(dir, binary, args, append([]string{"TMPDIR=" + dir, "GOGC=400"}, opts.Env...)...)
	}
	if err == nil {
		err = a.awaitReady(ctx, opts)
	}
	if err == nil && opts.Vault != nil {
		err = opts.Vault.trust(ctx, a)
	}
	if err != nil {
		log, _ := os.ReadFile(filepath.Join(dir, "log"))
		a.Stop()
		return nil, fmt.Errorf("starting Nomad: %w\n%s", err, log)
	}
	return a, nil
}

func roleConfig(opts Options) string {
	var b strings.Builder
	fmt.Fprintf(&b, "region = %q\n", opts.region())
	var rpc, serf []string
	for _, server := range opts.Join {
		rpc, serf = append(rpc, `"`+server.RPC+`"`), append(serf, `"`+server.serf+`"`)
	}
	switch {
	case opts.Servers > 0:
		// The first server elects itself, and the others join it. Servers that bootstrap together may never get a leader.
		start := "bootstrap_expect = 1"
		if len(serf) > 0 {
			start = fmt.Sprintf("server_join {\nretry_join = [%s]\nretry_interval = \"1s\"\n}", strings.Join(serf, ","))
		}
		fmt.Fprintf(&b, "server {\nenabled = true\n%s\n}\nautopilot { server_stabilization_time = \"1s\" }\n", start)
	case opts.Client:
		fmt.Fprintf(&b, "client {\nenabled = true\nservers = [%s]\n}\n", strings.Join(rpc, ","))
	}
	if opts.ACL {
		b.WriteString("acl { enabled = true }\n")
	}
	if c := opts.TLS; c != nil {
		fmt.Fprintf(&b, "tls {\nhttp = true\nrpc = true\nverify_https_client = true\nca_file = %q\ncert_file = %q\nkey_file = %q\n}\n", c.CAFile, c.CertFile, c.KeyFile)
	}
	return b.String()
}

// stackConfig names the agent's Consul and Vault, and keeps it from looking for any other, or for a cloud.
func stackConfig(opts Options) (config string) {
	denied := "env_aws,env_gce,env_azure,env_digitalocean"
	if opts.Consul == nil {
		denied += ",consul"
	} else {
		config += opts.Consul.nomadConfig()
	}
	if opts.Vault == nil {
		denied += ",vault"
	} else {
		config += opts.Vault.nomadConfig()
	}
	return config + fmt.Sprintf("client {\noptions = { \"fingerprint.denylist\" = %q }\n}\n", denied)
}

func (a *Agent) awaitReady(ctx context.Context, opts Options) error {
	cfg := &api.Config{TLSConfig: &api.TLSConfig{}}
	if c := opts.TLS; c != nil {
		a.Address = strings.Replace(a.Address, "http:", "https:", 1)
		cfg.TLSConfig = &api.TLSConfig{CACert: c.CAFile, ClientCert: c.CertFile, ClientKey: c.KeyFile, TLSServerName: ServerName}
	}
	cfg.Address = a.Address
	var err error
	if a.API, err = api.NewClient(cfg); err != nil {
		return err
	}
	return a.await(ctx, func() error { return a.probe(opts) })
}

func (a *Agent) probe(opts Options) error {
	isLastToJoin := opts.Servers > 1 && opts.Servers == len(opts.Join)+1
	if isLastToJoin {
		return a.checkVoters(opts.Servers)
	}
	if opts.ACL && a.Token == "" {
		token, _, err := a.API.ACLTokens().Bootstrap(nil)
		if err != nil {
			return err
		}
		a.Token = token.SecretID
		a.API.SetSecretID(a.Token)
	}
	nodes, _, err := a.API.Nodes().List(nil)
	if err == nil && opts.Servers == 0 && !slices.ContainsFunc(nodes, func(n *api.NodeListStub) bool {
		return n.Name == cmp.Or(opts.Name, "node-1") && n.Status == api.NodeStatusReady && n.Drivers["raw_exec"] != nil && n.Drivers["raw_exec"].Healthy
	}) {
		return errors.New("the node is not ready")
	}
	return err
}

// checkVoters fails until all the servers vote, and so could outlive their leader.
func (a *Agent) checkVoters(want int) error {
	raft, err := a.API.Operator().RaftGetConfiguration(nil)
	if err != nil {
		return err
	}
	voters := slices.DeleteFunc(raft.Servers, func(s *api.RaftServer) bool { return !s.Voter })
	if len(voters) < want {
		return fmt.Errorf("%d of %d servers vote", len(voters), want)
	}
	return nil
}

// Kill ends the agent without warning, as a lost machine would.
func (a *Agent) Kill() {
	a.kill()
}

// Stop ends the agent and removes its files. A single-node agent ends its tasks
// too; a client-only agent leaves them, so give it mock_driver tasks without logs.
func (a *Agent) Stop() {
	if a.cmd != nil && a.cmd.Process.Signal(os.Interrupt) == nil {
		select {
		case <-a.exited:
		case <-time.After(60 * time.Second):
		}
	}
	a.Kill()
	a.killHelpers()
	// The log is about to go, and nothing else says why every later test failed.
	log, _ := os.ReadFile(filepath.Join(a.Dir, "log"))
	if _, trace, crashed := strings.Cut(string(log), "\npanic: "); crashed {
		fmt.Fprintf(os.Stderr, "The Nomad agent at %s crashed: %s\n", a.Address, trace)
	}
	// A client that runs as root mounts each task's secrets directory.
	mounts, _ := os.ReadFile("/proc/mounts")
	for _, line := range slices.Backward(strings.Split(string(mounts), "\n")) {
		if fields := strings.Fields(line); len(fields) > 1 && strings.HasPrefix(fields[1], a.Dir+"/") {
			_ = exec.Command("umount", "-l", fields[1]).Run()
		}
	}
	_ = os.RemoveAll(a.Dir)
	a.ports.Release()
}

// killHelpers ends the executors and log monitors that an agent leaves behind
// when it is stopped while a task is ending. They have inherited its TMPDIR.
func (a *Agent) killHelpers() {
	files, _ := filepath.Glob("/proc/[0-9]*/environ")
	for _, file := range files {
		environ, _ := os.ReadFile(file)
		if !slices.Contains(strings.Split(string(environ), "\x00"), "TMPDIR="+a.Dir) {
			continue
		}
		if pid, err := strconv.Atoi(filepath.Base(filepath.Dir(file))); err == nil {
			if helper, err := os.FindProcess(pid); err == nil {
				_ = helper.Kill()
			}
		}
	}
}
