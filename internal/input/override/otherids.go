package override

import (
	"slices"
	"strings"

	"github.com/nomaddeploy/nomad-deploy/internal/input/config"
	"github.com/nomaddeploy/nomad-deploy/internal/job/taskenv"
)

// separators divide a job's ID into words.
const separators = "-_."

// WithLocalIDs returns the items with the job IDs of another environment replaced by this run's. present is from Images.
// Items for api-stg and wrk-stg find api-prod and wrk-prod: the IDs differ only in the first or last words that all of them share.
// That takes two IDs or more, and each must find its task, in the same repository. Unless exactly one reading is left, nothing is replaced.
func WithLocalIDs(items, present []config.Image) []config.Image {
	var foreign []int
	var ids []string
	for i, item := range items {
		if namesAForeignJob(item, present) {
			foreign, ids = append(foreign, i), append(ids, JobOf(item))
		}
	}
	if len(slices.Compact(slices.Clone(ids))) < 2 {
		return items
	}
	stems := withoutSharedWords(ids)
	var readings [][]config.Image
	for _, candidate := range present {
		before, after, fits := cutWords(JobOf(candidate), stems[0])
		reading := slices.Clone(items)
		for n, i := range foreign {
			reading[i].Task = before + stems[n] + after + strings.TrimPrefix(items[i].Task, ids[n])
			isTaken := slices.ContainsFunc(items, func(item config.Image) bool { return item.Task == reading[i].Task })
			fits = fits && !isTaken && findsItsTask(reading[i], present)
		}
		isDuplicate := slices.ContainsFunc(readings, func(other []config.Image) bool { return slices.Equal(other, reading) })
		if fits && !isDuplicate {
			readings = append(readings, reading)
		}
	}
	if len(readings) != 1 {
		return items
	}
	return readings[0]
}

// namesAForeignJob reports whether an item starts with a job ID that this run does not have.
func namesAForeignJob(item config.Image, present []config.Image) bool {
	id := JobOf(item)
	return id != "" && !slices.ContainsFunc(present, func(p config.Image) bool {
		// The item app/server names a group and a task of web/app/server, and no job.
		isEndOfItsPath := strings.HasSuffix(p.Task, "/"+item.Task)
		return JobOf(p) == id || isEndOfItsPath
	})
}

// findsItsTask reports whether the run has the item's task, with an image that may be from the item's repository.
func findsItsTask(item config.Image, present []config.Image) bool {
	return slices.ContainsFunc(present, func(p config.Image) bool {
		hasRuntimeVariable := taskenv.HasNames(repository(p.Ref))
		return p.Task == item.Task && (hasRuntimeVariable || repository(p.Ref) == repository(item.Ref))
	})
}

// JobOf returns the job that an item names, or "".
func JobOf(item config.Image) string {
	parts := strings.Split(item.Task, "/")
	return strings.Join(parts[:max(0, len(parts)-2)], "/")
}

// withoutSharedWords turns shop-api-stg and shop-wrk-stg into api and wrk.
func withoutSharedWords(ids []string) []string {
	stems := slices.Clone(ids)
	cutFromAll := func(word string, cut func(s, word string) (string, bool)) bool {
		rest := make([]string, len(stems))
		for i, stem := range stems {
			var found bool
			if rest[i], found = cut(stem, word); !found {
				return false
			}
		}
		stems = rest
		return true
	}
	for {
		stem := stems[0]
		first, last := strings.IndexAny(stem, separators), strings.LastIndexAny(stem, separators)
		if first < 0 || !cutFromAll(stem[last:], strings.CutSuffix) && !cutFromAll(stem[:first+1], strings.CutPrefix) {
			return stems
		}
	}
}

// cutWords is strings.Cut for whole words.
func cutWords(id, words string) (before, after string, found bool) {
	isBorder := func(i int) bool { return i < 0 || i >= len(id) || strings.IndexByte(separators, id[i]) >= 0 }
	for i := range len(id) {
		if strings.HasPrefix(id[i:], words) && isBorder(i-1) && isBorder(i+len(words)) {
			return id[:i], id[i+len(words):], true
		}
	}
	return "", "", false
}
