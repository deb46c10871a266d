package nomadtest

import (
	"fmt"
	"math/rand/v2"
	"net"
)

// portsInBlock counts the port that marks a block as taken, and those that are handed out.
const portsInBlock = 8

// Ports is seven free ports in a row, which no other test process will take.
type Ports struct {
	First int
	// mark is held from before a server binds its ports until after it has
	// died, when its peers may still be calling them.
	mark net.Listener
}

// ReservePorts takes a block below both the kernel's ephemeral range and Nomad's dynamic one.
func ReservePorts() *Ports {
	for {
		start := 10000 + portsInBlock*rand.N(9000/portsInBlock)
		mark, err := listen(start)
		if err != nil {
			continue
		}
		ports := &Ports{First: start + 1, mark: mark}
		if ports.areFree() {
			return ports
		}
		ports.Release()
	}
}

// Release gives the block back.
func (p *Ports) Release() { _ = p.mark.Close() }

func (p *Ports) areFree() bool {
	for i := range portsInBlock - 1 {
		listener, err := listen(p.First + i)
		if err != nil || listener.Close() != nil {
			return false
		}
	}
	return true
}

func listen(port int) (net.Listener, error) {
	return net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port))
}
