package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/hashicorp/nomad/api"
)

// A plugin may take minutes to make a disk.
const volumeLimit = 5 * time.Minute

func onVolume(ref Ref, verb, capability string) call {
	return call{ref: ref, what: fmt.Sprintf("%s the volume %q", verb, ref.ID), needs: capability}
}

// CSIVolume returns the CSI volume that ref names, or nil.
func (c *Client) CSIVolume(ctx context.Context, ref Ref) (*api.CSIVolume, error) {
	v, err := get(ctx, c, onVolume(ref, "read", "csi-read-volume"), c.api.CSIVolumes().Info, ref.ID)
	return v, unless(err, NotFound)
}

// HostVolume returns the host volume that ref names, or nil. Of several that
// share the name, it returns one that is ready if there is one.
func (c *Client) HostVolume(ctx context.Context, ref Ref) (*api.HostVolume, error) {
	op := onVolume(ref, "read", "host-volume-read")
	stubs, _, err := read(ctx, c, op, func(q *api.QueryOptions) ([]*api.HostVolumeStub, *api.QueryMeta, error) {
		stubs, meta, err := c.api.HostVolumes().List(nil, q)
		// An older server answers an unknown type of volume with nothing at all.
		if errors.Is(err, io.EOF) || err == nil && stubs == nil && meta.LastIndex == 0 {
			err = &Error{Kind: Refused, message: fmt.Sprintf("The host volume %q needs Nomad 1.10 or later.", ref.ID)}
		}
		return stubs, meta, err
	})
	id := ""
	for _, stub := range stubs {
		if stub.Name == ref.ID && (id == "" || stub.State == api.HostVolumeStateReady) {
			id = stub.ID
		}
	}
	if id == "" {
		return nil, err
	}
	return get(ctx, c, op, c.api.HostVolumes().Get, id)
}

// CreateHostVolume is not repeated after an unknown outcome: each call makes
// another volume of that name, on another node.
func (c *Client) CreateHostVolume(ctx context.Context, ref Ref, v *api.HostVolume) error {
	op := onVolume(ref, "create", "host-volume-create")
	op.limit = volumeLimit
	_, err := write(ctx, c, op, (*Error).notSent, func(q *api.WriteOptions) (*api.HostVolumeCreateResponse, *api.WriteMeta, error) {
		return c.api.HostVolumes().Create(&api.HostVolumeCreateRequest{Volume: v}, q)
	})
	return err
}

// CreateCSIVolume registers the volume if it has an external ID, and else creates it.
func (c *Client) CreateCSIVolume(ctx context.Context, ref Ref, v *api.CSIVolume) error {
	op := onVolume(ref, "create", "read on plugins, or csi-write-volume")
	op.limit = volumeLimit
	_, err := write(ctx, c, op, (*Error).passes, func(q *api.WriteOptions) ([]*api.CSIVolume, *api.WriteMeta, error) {
		if v.ExternalID == "" {
			return c.api.CSIVolumes().Create(v, q)
		}
		meta, err := c.api.CSIVolumes().Register(v, q)
		return nil, meta, err
	})
	return err
}

// Plugin returns a CSI plugin, or nil if Nomad knows none of that ID.
func (c *Client) Plugin(ctx context.Context, region, id string) (*api.CSIPlugin, error) {
	op := call{ref: Ref{Region: region}, what: fmt.Sprintf("read the plugin %q", id), needs: `plugin { policy = "read" }`}
	plugin, err := get(ctx, c, op, c.api.CSIPlugins().Info, id)
	return plugin, unless(err, NotFound)
}

func unless(err error, kind Kind) error {
	if Is(err, kind) {
		return nil
	}
	return err
}
