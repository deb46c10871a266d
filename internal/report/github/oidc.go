package github

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"time"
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
func (r *Runner) Identity(ctx context.Context, audience string) (string, error) {
	for attempt := 1; ; attempt++ {
		token, err := r.action.GetIDToken(ctx, audience)
		switch {
		case err == nil && token != "":
			return token, nil
		case err == nil:
			err = errors.New("the token is empty")
		}
		if attempt == 4 {
			return "", fmt.Errorf("GitHub gave no OIDC token (%s). Run the job again", jwtPattern.ReplaceAllString(err.Error(), "***"))
		}
		select {
		case <-ctx.Done():
			return "", context.Cause(ctx)
		case <-time.After(time.Duration(attempt) * 500 * time.Millisecond):
		}
	}
}
