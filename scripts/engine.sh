# shellcheck shell=bash
# Sourced by scripts that need Docker. start_engine leaves a working engine
# behind DOCKER_HOST, with the Dockerfile's base images and $runner_image.
#
# An engine that already runs is used as it is, and pulls what it needs. Where
# none runs, root gets a private one that touches no network settings, with
# base images made from Debian's packages, so that no image registry is needed.

cache=${NOMAD_DEPLOY_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/nomad-deploy}
runner_image=debian:bookworm-slim
go_image=golang:1.26-bookworm
engine_pid=

start_engine() {
  if docker info >/dev/null 2>&1; then
    docker image inspect "$runner_image" >/dev/null 2>&1 || docker pull "$runner_image"
    return
  fi
  if [ "$(id -u)" != 0 ] || ! command -v dockerd >/dev/null || ! command -v debootstrap >/dev/null; then
    echo "No Docker engine answers. Start one, or run as root with dockerd and debootstrap installed." >&2
    return 1
  fi
  local run
  run=$(mktemp -d)
  mkdir -p "$cache/docker"
  export DOCKER_HOST=unix://$run/docker.sock
  dockerd --data-root "$cache/docker" --exec-root "$run/exec" --pidfile "$run/pid" -H "$DOCKER_HOST" \
    --bridge=none --iptables=false --ip-forward=false --ip-masq=false >"$run/log" 2>&1 &
  engine_pid=$!
  trap stop_engine EXIT
  for _ in $(seq 120); do
    docker info >/dev/null 2>&1 && break
    kill -0 "$engine_pid" 2>/dev/null || { cat "$run/log" >&2; return 1; }
    sleep 0.5
  done
  make_base_images
}

stop_engine() {
  docker image prune -f --filter until=72h >/dev/null 2>&1 || true
  kill "$engine_pid" 2>/dev/null && wait "$engine_pid" || true
}

make_base_images() {
  docker image inspect "$runner_image" "$go_image" >/dev/null 2>&1 && return
  local root mirror
  root=$(mktemp -d)
  chmod 755 "$root"
  # shellcheck disable=SC2016 # apt expands the field, not the shell.
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | sed -n 1p)
  debootstrap --variant=minbase bookworm "$root" "$mirror" >/dev/null
  rm -f "$root"/var/cache/apt/archives/*.deb
  tar -C "$root" -c . | docker import - "$runner_image"

  mkdir -p "$root/usr/local/go" "$root/etc/ssl/certs"
  cp -aL "$(go env GOROOT)/." "$root/usr/local/go"
  cp "${SSL_CERT_FILE:-/etc/ssl/certs/ca-certificates.crt}" "$root/etc/ssl/certs/ca-certificates.crt"
  tar -C "$root" -c . | docker import -c 'ENV PATH=/usr/local/go/bin:/usr/local/bin:/usr/bin:/bin GOPATH=/go' - "$go_image"
  rm -rf --one-file-system "$root"
}

# build_image builds nomad-deploy:test. act builds the Dockerfile again, perhaps
# with no network, so it must find these layers cached. It takes its context out
# of a container, which changes the files' headers and so the cache keys. And it
# uses the classic builder, which shares no layers with BuildKit.
build_image() {
  local holder status=0
  holder=$(docker create --network none "$runner_image" true)
  tar -c --owner=0 --group=0 --transform 's,^,src/,' Dockerfile go.mod go.sum scripts entrypoint internal | docker cp - "$holder:/"
  docker cp "$holder:/src/." - | DOCKER_BUILDKIT=0 docker build --network host -t nomad-deploy:test - || status=$?
  docker rm "$holder" >/dev/null
  return $status
}
