package node

import (
	"cmp"
	"maps"
	"slices"

	"github.com/hashicorp/nomad/api"
)

// Need is what one allocation of a group reserves. Its JSON names are those that scripts see.
type Need struct {
	CPU      int `json:"cpu"`
	Cores    int `json:"cores"`
	MemoryMB int `json:"memory_mb"`
	DiskMB   int `json:"disk_mb"`

	devices []*api.RequestedDevice
}

// NeedOf takes a canonical group.
func NeedOf(group *api.TaskGroup) Need {
	of := func(field func(*api.Resources) *int) int {
		return peak(group, func(t *api.Task) int { return *cmp.Or(field(t.Resources), new(0)) })
	}
	need := Need{
		CPU: of(func(r *api.Resources) *int { return r.CPU }), Cores: of(func(r *api.Resources) *int { return r.Cores }),
		MemoryMB: of(func(r *api.Resources) *int { return r.MemoryMB }), DiskMB: *group.EphemeralDisk.SizeMB,
	}
	for _, task := range group.Tasks {
		need.devices = append(need.devices, task.Resources.Devices...)
	}
	return need
}

// peak adds up tasks as the scheduler does: those that run before or after the
// main tasks share their reservation.
func peak(group *api.TaskGroup, amount func(*api.Task) int) int {
	var sidecars, before, main, after int
	for _, task := range group.Tasks {
		switch hook := cmp.Or(task.Lifecycle, &api.TaskLifecycle{}); {
		case hook.Hook == api.TaskLifecycleHookPoststop:
			after += amount(task)
		case hook.Hook != api.TaskLifecycleHookPrestart:
			main += amount(task)
		case hook.Sidecar:
			sidecars += amount(task)
		default:
			before += amount(task)
		}
	}
	return sidecars + max(before, main, after)
}

// Capacity is what a node offers to jobs, and what of that is not reserved.
// Its JSON names are those that scripts see.
type Capacity struct {
	CPUTotal      int      `json:"cpu_total"`
	CPUFree       int      `json:"cpu_free"`
	MemoryTotalMB int      `json:"memory_total_mb"`
	MemoryFreeMB  int      `json:"memory_free_mb"`
	DiskTotalMB   int      `json:"disk_total_mb"`
	DiskFreeMB    int      `json:"disk_free_mb"`
	Devices       []Device `json:"devices"`
}

// Device counts a node's healthy devices of one model.
type Device struct {
	Vendor string `json:"vendor"`
	Type   string `json:"type"`
	Name   string `json:"name"`
	Total  int    `json:"total"`
	Free   int    `json:"free"`
}

// CapacityOf returns what a node has left beside allocs, and beside the allocations that are to come.
func CapacityOf(n *api.NodeListStub, allocs []*api.Allocation, coming []Need) Capacity {
	has, reserved := cmp.Or(n.NodeResources, &api.NodeResources{}), cmp.Or(n.ReservedResources, &api.NodeReservedResources{})
	c := Capacity{
		CPUTotal: int(has.Cpu.CpuShares) - int(reserved.Cpu.CpuShares), MemoryTotalMB: int(has.Memory.MemoryMB) - int(reserved.Memory.MemoryMB),
		DiskTotalMB: int(has.Disk.DiskMB) - int(reserved.Disk.DiskMB),
	}
	c.CPUFree, c.MemoryFreeMB, c.DiskFreeMB = c.CPUTotal, c.MemoryTotalMB, c.DiskTotalMB
	for _, d := range has.Devices {
		healthy := len(slices.DeleteFunc(slices.Clone(d.Instances), func(i *api.NodeDevice) bool { return !i.Healthy }))
		c.Devices = append(c.Devices, Device{d.Vendor, d.Type, d.Name, healthy, healthy})
	}
	needs := slices.Clone(coming)
	for _, a := range allocs {
		needs = append(needs, heldBy(a))
	}
	for _, need := range needs {
		c.take(need, int(has.Cpu.CpuShares)/max(int(has.Cpu.TotalCpuCores), 1))
	}
	return c
}

func heldBy(a *api.Allocation) Need {
	group := a.GetTaskGroup()
	if group == nil || a.AllocatedResources == nil {
		return Need{}
	}
	held := func(t *api.Task) *api.AllocatedTaskResources {
		return cmp.Or(a.AllocatedResources.Tasks[t.Name], &api.AllocatedTaskResources{})
	}
	need := Need{
		CPU:      peak(group, func(t *api.Task) int { return int(held(t).Cpu.CpuShares) }),
		MemoryMB: peak(group, func(t *api.Task) int { return int(held(t).Memory.MemoryMB) }),
		DiskMB:   int(a.AllocatedResources.Shared.DiskMB),
	}
	for _, task := range group.Tasks {
		for _, d := range held(task).Devices {
			need.devices = append(need.devices, &api.RequestedDevice{Name: d.Vendor + "/" + d.Type + "/" + d.Name, Count: new(uint64(len(d.DeviceIDs)))})
		}
	}
	return need
}

func (c *Capacity) take(need Need, coreMHz int) {
	c.CPUFree = max(0, c.CPUFree-need.CPU-need.Cores*coreMHz)
	c.MemoryFreeMB, c.DiskFreeMB = max(0, c.MemoryFreeMB-need.MemoryMB), max(0, c.DiskFreeMB-need.DiskMB)
	for _, request := range need.devices {
		count := int(*cmp.Or(request.Count, new(uint64(1))))
		if i := slices.IndexFunc(c.Devices, func(d Device) bool {
			return d.Free >= count && slices.Contains([]string{d.Type, d.Vendor + "/" + d.Type, d.Vendor + "/" + d.Type + "/" + d.Name}, request.Name)
		}); i >= 0 {
			c.Devices[i].Free -= count
		}
	}
}

// State is how a node is doing now. Its JSON names are those that scripts see.
type State struct {
	Status string `json:"status"`
	// Drivers names those that are healthy.
	Drivers        []string `json:"drivers"`
	Allocations    int      `json:"allocations"`
	CPUUsedPercent float64  `json:"cpu_used_percent"`
	MemoryUsedMB   int      `json:"memory_used_mb"`
}

// StateOf takes the number of allocations that have not ended.
func StateOf(n *api.NodeListStub, allocations int, stats *api.HostStats) State {
	s := State{Status: n.Status, Allocations: allocations}
	for _, name := range slices.Sorted(maps.Keys(n.Drivers)) {
		if d := n.Drivers[name]; d != nil && d.Healthy {
			s.Drivers = append(s.Drivers, name)
		}
	}
	for _, cpu := range stats.CPU {
		s.CPUUsedPercent += (100 - cpu.Idle) / float64(len(stats.CPU))
	}
	if stats.Memory != nil {
		s.MemoryUsedMB = int(stats.Memory.Used >> 20)
	}
	return s
}
