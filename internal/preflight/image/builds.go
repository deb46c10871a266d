package image

import (
	"bytes"
	"context"
	"regexp"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// Build is a platform that an image is built for, in Go's names, which are also Nomad's.
type Build struct{ OS, Arch string }

// Builds is all the platforms of an image.
type Builds []Build

func (bs Builds) String() string {
	var names []string
	for _, b := range bs {
		names = append(names, b.OS+"/"+b.Arch)
	}
	return result.Some(names)
}

// Builds asks the registry for the image's platforms, and returns none if it cannot tell.
// That counts as a pull on Docker Hub, so it is only for an image that would newly run.
func (u Use) Builds(ctx context.Context) Builds {
	if u.answer == nil || u.answer.source == nil || u.choosesPlatform {
		return nil
	}
	u.answer.gotBuilds.Do(func() {
		// The image exists. Without its platforms we only know less.
		platforms, _ := u.answer.source.platforms(ctx, u.answer.digest)
		u.answer.builds = buildsOf(platforms)
	})
	return u.answer.builds
}

func (s *source) platforms(ctx context.Context, digest string) (platforms []*v1.Platform, err error) {
	ctx, leave := s.host.enter(ctx)
	defer leave()
	got, err := s.puller.Get(ctx, s.ref.Context().Digest(digest))
	if err != nil {
		return nil, err
	}
	if got.MediaType.IsIndex() {
		index, err := v1.ParseIndexManifest(bytes.NewReader(got.Manifest))
		for _, entry := range jobspec.Value(index).Manifests {
			platforms = append(platforms, entry.Platform)
		}
		return platforms, err
	}
	single, err := got.Image()
	if err != nil {
		return nil, err
	}
	file, err := single.ConfigFile()
	if err != nil {
		return nil, err
	}
	return []*v1.Platform{file.Platform()}, nil
}

// buildsOf returns none if an entry names no platform, as that may run anywhere.
func buildsOf(platforms []*v1.Platform) (builds Builds) {
	for _, platform := range platforms {
		if platform == nil || platform.OS == "" || platform.Architecture == "" {
			return nil
		}
		build := Build{platform.OS, platform.Architecture}
		isAttestation := build.OS == "unknown"
		if !isAttestation && !slices.Contains(builds, build) {
			builds = append(builds, build)
		}
	}
	return builds
}

// Constraints returns what a node must be to run one of the builds.
func (u Use) Constraints(builds Builds) []*api.Constraint {
	alsoRunsOn := map[string]string{"386": "amd64", "arm": "arm64", "x86_64": "amd64", "aarch64": "arm64"}
	var systems, processors []string
	for _, build := range builds {
		systems = append(systems, regexp.QuoteMeta(build.OS))
		processors = append(processors, regexp.QuoteMeta(build.Arch))
		if other, ok := alsoRunsOn[build.Arch]; ok {
			processors = append(processors, other)
		}
	}
	oneOf := func(attribute string, values []string) *api.Constraint {
		return api.NewConstraint(attribute, api.ConstraintRegex, "^("+strings.Join(values, "|")+")$")
	}
	constraints := []*api.Constraint{oneOf("${attr.cpu.arch}", processors)}
	if u.driver == docker {
		// This is the engine's system, which on macOS and Windows may be Linux.
		constraints = append(constraints, oneOf("${attr.driver.docker.os_type}", systems))
	}
	return constraints
}
