# A static program, built the same way as in the image.
export CGO_ENABLED = 0

.PHONY: build demo test test-container lint bench generate tzdata rehearse-release

build:
	go build -o bin/nomad-deploy ./entrypoint/nomad-deploy

demo: build
	go run ./tools/demo bin/nomad-deploy

# The tests mostly wait for Nomad, so more run at once than there are cores.
test:
	go test -count=1 -parallel 12 -timeout 30m ./...

test-container:
	scripts/test-container.sh

# golangci-lint caches findings by content but with absolute paths. A cache shared
# with another checkout would name that one's files, which no exclusion matches.
lint: export GOLANGCI_LINT_CACHE = $(CURDIR)/.cache/golangci-lint
lint:
	go vet -tags container ./...
	golangci-lint run
	actionlint .github/workflows/*.yml examples/workflows/*.yml

bench: build
	scripts/bench.sh $(ONLY)

# Writes action.yml, the reusable workflows and docs/inputs.md from the tables of inputs and outputs.
generate:
	go run ./tools/generate

# Builds a whole release into dist/, with a registry on loopback. It publishes nothing.
rehearse-release:
	scripts/release/rehearse.sh

tzdata:
	install -m 644 "$$(go env GOROOT)/lib/time/zoneinfo.zip" internal/tz/zoneinfo.zip
