package cluster

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"testing"

	"github.com/nomaddeploy/nomad-deploy/internal/input/config"
)

// setting is what a client knows when a request fails.
type setting struct {
	// address is testAddress if it is empty.
	address           string
	token, authMethod string
	inAction          bool
	// answered means that an earlier request has reached Nomad.
	answered bool
}

// No test connects to this address.
const testAddress = "https://nomad.test"

func newTestClient(t *testing.T, s setting) *Client {
	t.Helper()
	conn := config.Connection{Address: s.address, AddressFrom: "NOMAD_ADDR", Token: s.token, AuthMethod: s.authMethod}
	if conn.Address == "" {
		conn.Address = testAddress
	}
	identity := func(context.Context, string) (string, error) { return "jwt", nil }
	client, err := New(&config.Config{Connection: conn, Action: s.inAction}, nil, identity, &Writes{})
	if err != nil {
		t.Fatal(err)
	}
	client.answered.Store(s.answered)
	return client
}

func checkError(t *testing.T, got *Error, wantKind Kind, wantMessage string) {
	t.Helper()
	if got.Kind != wantKind {
		t.Errorf("Kind = %d, want %d", got.Kind, wantKind)
	}
	if got.Error() != wantMessage {
		t.Errorf("message\n got: %s\nwant: %s", got, wantMessage)
	}
}

// These bodies are copied from replies of Nomad 1.11.3 and nginx.
const (
	countTooHigh = "1 error occurred:\n\t* total count was greater than configured job_max_count: 50001 > 50000\n\n"
	// A client agent forwarded this one from its server.
	countNegative = "rpc error: 1 error occurred:\n\t* Task group app validation failed: 1 error occurred:\n" +
		"\t* Task group count can't be negative\n\n\n\n"
	serverDown      = "rpc error: failed to get conn: dial tcp 127.0.0.1:17252: connect: connection refused"
	nginxBadGateway = "<html>\r\n<head><title>502 Bad Gateway</title></head>\r\n<body>\r\n" +
		"<center><h1>502 Bad Gateway</h1></center>\r\n<hr><center>nginx/1.31.1</center>\r\n</body>\r\n</html>\r\n"
)

// Go's HTTP server, and so Nomad, sends this body.
const wantsTLS = "Client sent an HTTP request to an HTTPS server.\n"

// The short bodies are copied from replies of Nomad 1.11.3 and, for a proxy, of Traefik 3.7.1.
func TestExplainReply(t *testing.T) {
	const (
		refused     = `Nomad refused to register job "web"`
		capability  = `submit-job or register-job in namespace "shop"`
		proxyAdvice = "If a proxy stands in front of Nomad, set http-auth or header."
		notNomad    = testAddress + " answered 404, and not as Nomad does. Check the address and its path prefix."
	)
	for _, test := range []struct {
		name        string
		setting     setting
		status      int
		body        string
		wantKind    Kind
		wantMessage string
	}{
		{
			name: "denied with no token", status: 403, body: "Permission denied",
			wantKind:    Denied,
			wantMessage: refused + ", and no token was given. Set token to one with " + capability + ".",
		},
		{
			name: "denied with a token", setting: setting{token: "secret"}, status: 403, body: "Permission denied",
			wantKind: Denied, wantMessage: refused + ": the token is unknown, has expired, or lacks " + capability + ".",
		},
		{
			name: "denied after a login", setting: setting{authMethod: "github"}, status: 403, body: "Permission denied",
			wantKind:    Denied,
			wantMessage: refused + `: the policy that the auth method "github" binds lacks ` + capability + ".",
		},
		{
			name: "a proxy wants a password", status: 401, body: "401 Unauthorized\n",
			wantKind: Denied,
			wantMessage: testAddress + ` answered 401 when asked to register job "web" (401 Unauthorized). ` +
				proxyAdvice,
		},
		{
			name: "a proxy does not admit the caller", status: 403, body: "Forbidden",
			wantKind:    Denied,
			wantMessage: testAddress + ` answered 403 when asked to register job "web" (Forbidden). ` + proxyAdvice,
		},
		{
			name: "no such job", status: 404, body: "job not found",
			wantKind: NotFound, wantMessage: `Nomad could not register job "web": job not found.`,
		},
		{
			name: "a path prefix that Nomad does not have", status: 404, body: "",
			wantKind: Misconfigured, wantMessage: notNomad,
		},
		{
			name: "a proxy has no route for the first request", status: 404, body: "404 page not found\n",
			wantKind: Misconfigured, wantMessage: notNomad,
		},
		{
			name: "a proxy loses its route, and quotes the path", setting: setting{answered: true}, status: 404, body: "Cannot PUT /v1/job/web",
			wantKind:    NotSent,
			wantMessage: testAddress + ` answered 404 when asked to register job "web", and not as Nomad does (Cannot PUT /v1/job/web).`,
		},
		{
			name: "plain HTTP to a TLS port", setting: setting{address: "http://nomad.test"}, status: 400, body: wantsTLS,
			wantKind: Misconfigured, wantMessage: "http://nomad.test speaks HTTPS. Start the address with https://.",
		},
		{
			name: "no such region", status: 500, body: "No path to region",
			wantKind: Misconfigured,
			wantMessage: "Nomad at " + testAddress + ` knows no region "mars". ` +
				"Check the region, in the inputs and in the job file.",
		},
		{
			name: "the job exists already", status: 500, body: "Enforcing job modify index 0: job already exists",
			wantKind: Conflict, wantMessage: refused + ": Enforcing job modify index 0: job already exists.",
		},
		{
			name: "the version has moved", status: 500, body: "Current job has version 1; enforcing version 7",
			wantKind: Conflict, wantMessage: refused + ": Current job has version 1; enforcing version 7.",
		},
		{
			name: "an invalid job", status: 500, body: countTooHigh,
			wantKind:    Refused,
			wantMessage: refused + ": total count was greater than configured job_max_count: 50001 > 50000.",
		},
		{
			name: "a truncated request is no fault between servers", status: 400, body: "unexpected EOF",
			wantKind: Refused, wantMessage: refused + ": unexpected EOF.",
		},
		{
			name: "no leader", status: 500, body: "No cluster leader",
			wantKind: NotSent, wantMessage: `Nomad cannot register job "web" now (500: No cluster leader).`,
		},
		{
			name: "a proxy limits the rate", status: 429, body: "Too Many Requests",
			wantKind: NotSent, wantMessage: `Nomad cannot register job "web" now (429: Too Many Requests).`,
		},
		{
			name: "an agent has lost its server", status: 500, body: serverDown,
			wantKind: Unanswered,
			wantMessage: testAddress + ` answered 500 when asked to register job "web" ` +
				"(failed to get conn: dial tcp 127.0.0.1:17252: connect: connection refused).",
		},
		{
			name: "a proxy cannot reach Nomad", status: 502, body: nginxBadGateway,
			wantKind:    Unanswered,
			wantMessage: testAddress + ` answered 502 when asked to register job "web" (an HTML page).`,
		},
		{
			name: "a password in the address is not shown", setting: setting{address: "https://me:secret@nomad.test"},
			status: 503, body: "no available server\n",
			wantKind:    Unanswered,
			wantMessage: testAddress + ` answered 503 when asked to register job "web" (no available server).`,
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			register := submitting(Ref{ID: "web", Namespace: "shop", Region: "mars"}, "register", RegisterJob)
			got := newTestClient(t, test.setting).explainReply(register, test.status, test.body)
			checkError(t, got, test.wantKind, test.wantMessage)
		})
	}
}

func TestTidy(t *testing.T) {
	for _, test := range []struct{ name, body, want string }{
		{"plain text stays", "job not found", "job not found"},
		{"a final line break goes", "no available server\n", "no available server"},
		{"a page is not quoted", nginxBadGateway, "an HTML page"},
		{"wrappers go", countNegative, "Task group app validation failed: Task group count can't be negative"},
		{"a final full stop goes", wantsTLS, "Client sent an HTTP request to an HTTPS server"},
	} {
		t.Run(test.name, func(t *testing.T) {
			if got := tidy(test.body); got != test.want {
				t.Errorf("tidy = %q, want %q", got, test.want)
			}
		})
	}
}

func TestIsRPCFault(t *testing.T) {
	// This is how Go's HTTP client, which Nomad uses for Vault and Consul, words a failed request.
	vaultDown := &url.Error{Op: "Get", URL: "https://vault.test/v1/sys/health", Err: dialRefused()}
	for _, test := range []struct {
		name, body string
		want       bool
	}{
		{"a server is down", serverDown, true},
		// These two are errors of the Raft library, which Nomad passes on.
		{"the leader changes during a write", "rpc error: leadership lost while committing log", true},
		{"the server is no longer the leader", "rpc error: node is not the leader", true},
		{"an invalid job comes back over RPC", countNegative, false},
		{"a server hangs up", "rpc error: EOF", true},
		{"a name has the letters of a fault", `job "GEOFENCE" is in nonexistent node pool "EOF"`, false},
		{"Vault is down", vaultDown.Error(), false},
	} {
		t.Run(test.name, func(t *testing.T) {
			if got := isRPCFault(test.body); got != test.want {
				t.Errorf("isRPCFault(%q) = %t, want %t", test.body, got, test.want)
			}
		})
	}
}

func dialRefused() error {
	return &net.OpError{Op: "dial", Net: "tcp", Err: errors.New("connect: connection refused")}
}

// The errors have the types that Go's HTTP client returns.
func TestExplainTransport(t *testing.T) {
	const checkAddress = "The address is from NOMAD_ADDR; check it, and that this machine can reach it."
	const notNomad = "the answer is not Nomad's. Check the address and its path prefix, or give a login proxy its header."
	const certificateRequired = tls.AlertError(116)
	unverified := func(cause error) error { return &tls.CertificateVerificationError{Err: cause} }
	certificate := &x509.Certificate{DNSNames: []string{"server.global.nomad", "localhost"}}
	notJSON := json.Unmarshal([]byte(nginxBadGateway), new(any))

	for _, test := range []struct {
		name     string
		setting  setting
		err      error
		wantKind Kind
		// wantCause follows "Cannot reach Nomad at ADDRESS: ".
		wantCause string
	}{
		{
			name: "a redirect", err: redirectError{location: "https://login.test/"},
			wantKind: Misconfigured,
			wantCause: "it redirects to https://login.test/, and the token follows no redirect. " +
				"Use the final address, or give a login proxy its header.",
		},
		{
			name:     "a certificate for other names",
			err:      unverified(x509.HostnameError{Certificate: certificate, Host: "nomad.test"}),
			wantKind: Misconfigured,
			wantCause: "its certificate is for server.global.nomad, localhost, not for nomad.test. " +
				"Set tls-server-name to one of those.",
		},
		{
			name: "an unknown authority", err: unverified(x509.UnknownAuthorityError{}),
			wantKind:  Misconfigured,
			wantCause: "its certificate comes from an unknown authority. Set ca-cert to that authority's certificate.",
		},
		{
			name:      "an expired certificate",
			err:       unverified(x509.CertificateInvalidError{Reason: x509.Expired, Detail: "too late"}),
			wantKind:  Misconfigured,
			wantCause: "its certificate is not valid (x509: certificate has expired or is not yet valid: too late).",
		},
		{
			name: "no client certificate", err: &net.OpError{Op: "remote error", Err: certificateRequired},
			wantKind: Misconfigured,
			wantCause: "it wants a client certificate from its own authority " +
				"(remote error: tls: certificate required). Set client-cert and client-key.",
		},
		{
			name: "HTTPS to a plain port", err: http.ErrSchemeMismatch,
			wantKind: Misconfigured, wantCause: "it does not speak HTTPS. Start the address with http://.",
		},
		{
			name: "a page in place of JSON", err: notJSON,
			wantKind: Misconfigured, wantCause: notNomad,
		},
		{
			name: "a page in place of JSON, once Nomad has answered", setting: setting{answered: true}, err: notJSON,
			wantKind: Unanswered, wantCause: notNomad,
		},
		{
			name:     "an unknown name",
			err:      &net.OpError{Op: "dial", Err: &net.DNSError{Name: "nomad.test", Err: "no such host"}},
			wantKind: NotSent,
			wantCause: "the name nomad.test does not resolve (no such host). Check the address. " +
				"For a private name, use the IP address with tls-server-name.",
		},
		{
			name: "a closed port", setting: setting{inAction: true}, err: dialRefused(),
			wantKind: NotSent, wantCause: "connect: connection refused. " + checkAddress,
		},
		{
			name: "a closed port, once Nomad has answered", setting: setting{answered: true}, err: dialRefused(),
			wantKind: NotSent, wantCause: "connect: connection refused. It answered earlier.",
		},
		{
			name: "a closed loopback port", setting: setting{address: "http://127.0.0.1:4646"}, err: dialRefused(),
			wantKind: NotSent, wantCause: "connect: connection refused. " + checkAddress,
		},
		{
			name:    "a closed loopback port, in the action",
			setting: setting{address: "http://127.0.0.1:4646", inAction: true}, err: dialRefused(),
			wantKind: NotSent,
			wantCause: "connect: connection refused. In a container action, 127.0.0.1 is the action's own container, " +
				"not the runner. Use an address that a container can reach, or run the CLI in a run step.",
		},
		{
			name: "a timeout", err: context.DeadlineExceeded,
			wantKind: Unanswered, wantCause: "no answer in time. " + checkAddress,
		},
		{
			name: "a timeout, once Nomad has answered", setting: setting{answered: true}, err: context.DeadlineExceeded,
			wantKind: Unanswered, wantCause: "no answer in time.",
		},
		{
			name: "a dropped reply", err: io.EOF,
			wantKind: Unanswered, wantCause: "the connection broke (EOF).",
		},
		{
			name:     "a reset after the request was sent",
			err:      &net.OpError{Op: "read", Net: "tcp", Err: errors.New("connection reset by peer")},
			wantKind: Unanswered, wantCause: "the connection broke (read tcp: connection reset by peer).",
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			client := newTestClient(t, test.setting)
			got := client.explainTransport(&url.Error{Op: "Put", URL: "http://nomad/v1/jobs", Err: test.err})
			checkError(t, got, test.wantKind, "Cannot reach Nomad at "+client.Address()+": "+test.wantCause)
		})
	}
}
