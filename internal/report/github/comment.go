package github

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strconv"
	"strings"
)

// maxComment is in bytes, and so within GitHub's limit in characters.
const maxComment = 65_000

type comment struct {
	ID   int64  `json:"id"`
	Body string `json:"body"`
	User user   `json:"user"`
}

type user struct {
	Login string `json:"login"`
	Type  string `json:"type"`
}

// Comment keeps the pull request's one comment about a target up to date, and
// says what it did. render gets the room that there is.
func (r *Runner) Comment(ctx context.Context, token string, target Target, render func(limit int) string) (string, error) {
	api := rest{base: strings.TrimSuffix(cmp.Or(r.env["GITHUB_API_URL"], "https://api.github.com"), "/"), token: token}
	number := r.pullRequest()
	switch {
	case number == 0:
		return "no comment, as this run is not for a pull request", nil
	case r.isAct() && !api.isLocal():
		// act borrows the user's real token from gh.
		return "no comment, as this run is under act", nil
	case token == "":
		return "", errors.New("no github-token was given")
	}
	mark := newMarker(target)
	head, foot := mark.String()+"\n", r.runLink()
	body := head + render(maxComment-len(head)-len(foot)) + foot

	issues := "/repos/" + r.env["GITHUB_REPOSITORY"] + "/issues/"
	list := issues + strconv.Itoa(number) + "/comments"
	id, err := api.find(ctx, list, mark)
	if err != nil {
		return "", err
	}
	if id != 0 {
		_, _, err := call[comment](ctx, api, http.MethodPatch, fmt.Sprint(issues, "comments/", id), body)
		if reply, ok := errors.AsType[replyError](err); !ok || reply.status != http.StatusNotFound {
			return fmt.Sprintf("updated the comment on pull request %d", number), err
		}
	}
	_, _, err = call[comment](ctx, api, http.MethodPost, list, body)
	return fmt.Sprintf("commented on pull request %d", number), err
}

var pullRef = regexp.MustCompile(`^refs/pull/(\d+)/`)

// pullRequest returns the number of the run's pull request, or 0.
func (r *Runner) pullRequest() int {
	var event struct {
		PullRequest struct{ Number int } `json:"pull_request"`
		Issue       struct {
			Number      int
			PullRequest *struct{} `json:"pull_request"`
		}
	}
	data, _ := os.ReadFile(r.env["GITHUB_EVENT_PATH"])
	_ = json.Unmarshal(data, &event) // the ref may still tell
	number := event.PullRequest.Number
	if event.Issue.PullRequest != nil {
		number = event.Issue.Number
	}
	if match := pullRef.FindStringSubmatch(r.env["GITHUB_REF"]); number == 0 && match != nil {
		number, _ = strconv.Atoi(match[1])
	}
	return number
}

func (r *Runner) runLink() string {
	if r.env["GITHUB_SERVER_URL"] == "" || r.env["GITHUB_RUN_ID"] == "" {
		return ""
	}
	return fmt.Sprintf("[The run](<%s/%s/actions/runs/%s>) has the log and the full summary.\n", r.env["GITHUB_SERVER_URL"], r.env["GITHUB_REPOSITORY"], r.env["GITHUB_RUN_ID"])
}

// rest is GitHub's REST API.
type rest struct{ base, token string }

func (api rest) isLocal() bool {
	u, err := url.Parse(api.base)
	return err == nil && (u.Hostname() == "localhost" || net.ParseIP(u.Hostname()).IsLoopback())
}

// find returns the ID of our comment, or 0. Anyone can copy a marker, so the
// author must be the token's user. A workflow's token has none, and is a bot.
func (api rest) find(ctx context.Context, list string, mark marker) (int64, error) {
	me, _, _ := call[user](ctx, api, http.MethodGet, "/user", "")
	for page := 1; ; page++ {
		comments, more, err := call[[]comment](ctx, api, http.MethodGet, fmt.Sprintf("%s?per_page=100&page=%d", list, page), "")
		for _, c := range comments {
			isBot := c.User.Type == "Bot" || strings.HasSuffix(c.User.Login, "[bot]")
			if mark.matches(c.Body) && (me.Login == "" && isBot || me.Login != "" && me.Login == c.User.Login) {
				return c.ID, nil
			}
		}
		if err != nil || !more {
			return 0, err
		}
	}
}

type replyError struct {
	status  int
	Message string
}

func (e replyError) Error() string {
	text := strings.TrimSpace(fmt.Sprintf("GitHub answered %d %s", e.status, strings.TrimSuffix(e.Message, ".")))
	if e.status == http.StatusForbidden || e.status == http.StatusNotFound {
		text += ". The job needs `pull-requests: write`, which a fork's pull request never gets"
	}
	return text
}

// call sends a comment's body, if there is one. more says that a list goes on.
func call[T any](ctx context.Context, api rest, method, path, body string) (reply T, more bool, err error) {
	var payload io.Reader
	if body != "" {
		data, _ := json.Marshal(map[string]string{"body": body})
		payload = bytes.NewReader(data)
	}
	req, err := http.NewRequestWithContext(ctx, method, api.base+path, payload)
	if err != nil {
		return reply, false, err
	}
	req.Header = http.Header{
		"Authorization": {"Bearer " + api.token}, "Accept": {"application/vnd.github+json"},
		"Content-Type": {"application/json"}, "User-Agent": {"nomad-deploy"},
	}
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	resp, err := client.Do(req)
	if err != nil {
		return reply, false, err
	}
	defer resp.Body.Close()
	if resp.StatusCode/100 != 2 {
		failure := replyError{status: resp.StatusCode}
		_ = json.NewDecoder(resp.Body).Decode(&failure) // the status alone will do
		return reply, false, failure
	}
	err = json.NewDecoder(resp.Body).Decode(&reply)
	return reply, strings.Contains(resp.Header.Get("Link"), `rel="next"`), err
}
