package node

import (
	"reflect"
	"strings"
	"testing"

	"github.com/hashicorp/nomad/api"
)

func ids(nodes []*api.NodeListStub) (list string) {
	for _, n := range nodes {
		list += n.ID + " "
	}
	return strings.TrimSpace(list)
}

func someNodes() []*api.NodeListStub {
	stub := func(id, name, status, datacenter, pool string) *api.NodeListStub {
		return &api.NodeListStub{ID: id, Name: name, Status: status, Datacenter: datacenter, NodePool: pool, SchedulingEligibility: api.NodeSchedulingEligible}
	}
	cordoned := stub("eeee1", "idle", "ready", "eu-1", "default")
	cordoned.SchedulingEligibility = api.NodeSchedulingIneligible
	return []*api.NodeListStub{
		stub("aaaa1", "web", "down", "eu-1", "default"), stub("aaaa2", "web", "ready", "eu-1", ""), stub("bbbb1", "gone", "down", "eu-2", "default"),
		stub("cccc1", "bbbb", "ready", "eu.2", "default"), stub("db001", "gpu", "ready", "us-1", "gpu"), cordoned,
	}
}

func TestNamed(t *testing.T) {
	for name, want := range map[string]string{"web": "aaaa2", "aaaa1": "aaaa1", "aaaa": "aaaa1 aaaa2", "gone": "bbbb1", "bbbb": "cccc1", "db": "", "db00": "db001"} {
		if got := ids(Named(someNodes(), name)); got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
}

func TestCandidates(t *testing.T) {
	for where, want := range map[string]string{"default": "aaaa2 cccc1", "default eu-*": "aaaa2", "default eu.1": "", "gpu *": "db001", "all eu-1 us-1": "aaaa2 db001"} {
		words := strings.Fields(where)
		if got := ids(Candidates(someNodes(), words[0], words[1:])); got != want {
			t.Errorf("%s has %q, want %q", where, got, want)
		}
	}
}

func TestCapacityCountsHooksCoresAndDevices(t *testing.T) {
	task := func(memory int, hook string, sidecar bool) *api.Task {
		return &api.Task{Resources: &api.Resources{MemoryMB: &memory}, Lifecycle: &api.TaskLifecycle{Hook: hook, Sidecar: sidecar}}
	}
	main := task(100, "", false)
	main.Resources.Cores, main.Resources.Devices = new(1), []*api.RequestedDevice{{Name: "nvidia/gpu"}}
	need := NeedOf(&api.TaskGroup{
		EphemeralDisk: &api.EphemeralDisk{SizeMB: new(300)},
		Tasks:         []*api.Task{main, task(10, "prestart", true), task(120, "prestart", false), task(50, "poststart", false), task(140, "poststop", false)},
	})
	got := CapacityOf(&api.NodeListStub{
		NodeResources: &api.NodeResources{
			Cpu: api.NodeCpuResources{CpuShares: 8000, TotalCpuCores: 4}, Memory: api.NodeMemoryResources{MemoryMB: 1100}, Disk: api.NodeDiskResources{DiskMB: 500},
			Devices: []*api.NodeDeviceResource{{Vendor: "nvidia", Type: "gpu", Name: "t4", Instances: []*api.NodeDevice{{Healthy: true}, {Healthy: true}, {Healthy: true}, {}}}},
		},
		ReservedResources: &api.NodeReservedResources{Memory: api.NodeReservedMemoryResources{MemoryMB: 100}},
	}, nil, []Need{need, need})
	if want := (Capacity{8000, 4000, 1000, 680, 500, 0, []Device{{"nvidia", "gpu", "t4", 3, 1}}}); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
