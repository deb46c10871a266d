package github

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/nomaddeploy/nomad-deploy/internal/proc/poll"
)

// HasIdentity reports whether the job may ask for an OIDC token.
func (r *Runner) HasIdentity() bool {
	return r.env["ACTIONS_ID_TOKEN_REQUEST_URL"] != "" && r.env["ACTIONS_ID_TOKEN_REQUEST_TOKEN"] != ""
}

// Secrets returns the runner's own credentials.
func (r *Runner) Secrets() []string {
	return []string{r.env["ACTIONS_ID_TOKEN_REQUEST_TOKEN"], r.env["ACTIONS_RUNTIME_TOKEN"]}
}

// The library quotes a reply that it cannot parse, and that may hold a token.
var jwtPattern = regexp.MustCompile(`eyJ[\w.-]+`)

// Identity returns a new OIDC token. The library alone neither retries nor
// minds an empty one.
func (r *Runner) Identity(ctx context.Context, audience string) (token string, err error) {
	err = poll.Retry(ctx, 4, 500*time.Millisecond, func() (again bool, err error) {
		token, err = r.action.GetIDToken(ctx, audience)
		if err == nil && token != "" {
			return false, nil
		}
		why := cmp.Or(err, errors.New("the token is empty")).Error()
		return true, fmt.Errorf("GitHub gave no OIDC token (%s). Run the job again", jwtPattern.ReplaceAllString(why, "***"))
	})
	return token, err
}
