# Written for the classic builder, which is the one that act uses.

FROM debian:bookworm-slim AS tools
ARG ARCH
COPY scripts/rootfs.sh /rootfs.sh
RUN sh /rootfs.sh /rootfs $ARCH

FROM golang:1.26-bookworm AS build
ENV CGO_ENABLED=0 GOFLAGS="-trimpath -tags=disable_grpc_modules"
WORKDIR /src
COPY go.mod go.sum ./
# The libraries, and above all go-getter's cloud SDKs, are most of the build, so they get a layer of their own.
RUN go mod download && go build github.com/hashicorp/go-getter github.com/hashicorp/nomad/api github.com/hashicorp/hcl/v2/hclsyntax \
    github.com/google/go-containerregistry/pkg/v1/remote github.com/zclconf/go-cty/cty/function/stdlib go.starlark.net/starlark
COPY entrypoint entrypoint
COPY internal internal
RUN go build -ldflags "-s -w" -o /nomad-deploy ./entrypoint/nomad-deploy

# No USER or WORKDIR: a container action runs as root, in the workspace.
FROM scratch
COPY --from=tools /rootfs /
COPY --from=build /nomad-deploy /usr/bin/nomad-deploy
ENV PATH=/usr/bin:/bin
# No shell in between: dash drops variables such as INPUT_VAR-FILE.
ENTRYPOINT ["/usr/bin/nomad-deploy"]
