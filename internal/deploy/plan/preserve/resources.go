package preserve

import (
	"fmt"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/job/diff"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
)

// mergeResources takes canonical resources. kept describes each live value that
// differs from the file's. adds is true if the file has anything that live lacks.
func mergeResources(file, live api.Resources) (merged api.Resources, kept []string, adds bool) {
	merged = file
	keep := func(name, unit string, field **int, liveValue *int) {
		has, wants := jobspec.Value(liveValue), jobspec.Value(*field)
		switch {
		case has == 0:
			adds = adds || wants != 0
		case wants == 0:
			*field = liveValue
			kept = append(kept, fmt.Sprintf("%s = %d%s, where the file has none", name, has, unit))
		case wants != has:
			*field = liveValue
			kept = append(kept, fmt.Sprintf("%s = %d%s, where the file says %d%[3]s", name, has, unit, wants))
		}
	}
	// A task has either cores or cpu.
	keep("cores", "", &merged.Cores, live.Cores)
	if jobspec.Value(merged.Cores) > 0 {
		merged.CPU = new(0)
	} else {
		keep("cpu", " MHz", &merged.CPU, live.CPU)
	}
	keep("memory", " MB", &merged.MemoryMB, live.MemoryMB)
	keep("memory_max", " MB", &merged.MemoryMaxMB, live.MemoryMaxMB)
	keep("secrets", " MB", &merged.SecretsMB, live.SecretsMB)
	if limit := jobspec.Value(merged.MemoryMaxMB); limit > 0 && limit < *merged.MemoryMB {
		merged.MemoryMaxMB = nil
		kept = append(kept, fmt.Sprintf("no memory_max, as the file's %d MB is below that", limit))
	}

	merged.Devices = slices.Clone(live.Devices)
	for _, device := range live.Devices {
		if !slices.ContainsFunc(file.Devices, func(d *api.RequestedDevice) bool { return diff.Same(d, device) }) {
			kept = append(kept, fmt.Sprintf("its live request for %d of the device %q", jobspec.Value(device.Count), device.Name))
		}
	}
	for _, device := range file.Devices {
		if !slices.ContainsFunc(live.Devices, func(d *api.RequestedDevice) bool { return d.Name == device.Name }) {
			merged.Devices = append(merged.Devices, device)
			adds = true
		}
	}
	if live.NUMA != nil && !diff.Same(live.NUMA, file.NUMA) {
		merged.NUMA = live.NUMA
		kept = append(kept, "its live numa block")
	}
	addsNUMA := live.NUMA == nil && file.NUMA != nil
	// A task's old-style network block names ports, not sizes, so the file's applies.
	hasNetworks := len(file.Networks)+len(live.Networks) > 0
	return merged, kept, adds || addsNUMA || hasNetworks
}
