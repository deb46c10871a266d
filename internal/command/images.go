package command

import (
	"slices"

	"github.com/nomaddeploy/nomad-deploy/internal/config"
	"github.com/nomaddeploy/nomad-deploy/internal/deploy"
	"github.com/nomaddeploy/nomad-deploy/internal/override"
	"github.com/nomaddeploy/nomad-deploy/internal/result"
)

// setImages refuses an image that matches in none of the jobs: the old one
// would be deployed, and would pass.
func (l *loader) setImages(images []config.Image, units []*deploy.Unit, at result.Place) {
	var present []string
	for _, u := range units {
		present = append(present, override.Images(u.Spec.Job)...)
	}
	for _, image := range images {
		matched := false
		for _, u := range units {
			if override.Image(u.Spec.Job, image) {
				matched, u.Spec.Submission = true, nil
			}
		}
		switch {
		case matched:
		case len(present) == 0:
			l.refuse(result.CodeInput, at, "the image %s matches no task, as none has an image. Remove it.", image)
		default:
			l.refuse(result.CodeInput, at, "the image %s matches no task. There are %s. To change the repository, name the task, as in task=ref.", image, result.Some(slices.Compact(present)))
		}
	}
}
