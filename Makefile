VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)
TOOLS := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/bootd-tools
export PATH := $(TOOLS)/bin:$(PATH):/usr/sbin
NEED = @scripts/need.sh "$(TOOLS)"
# make looks up a plain command on the PATH that it was started with; env does not.
GO = env go
# The same flags everywhere, so that vet, the linter, builds and tests compile each package once.
export CGO_ENABLED = 0
export GOFLAGS += -trimpath -buildvcs=false
# The linter's cached findings name files by their full path, so checkouts cannot share them.
export GOLANGCI_LINT_CACHE = $(CURDIR)/bin/lint-cache

.PHONY: build dist test test-real lint demo demo-cluster bench soak fuzz clean

build:
	$(NEED) go
	GOOS=linux GOARCH=amd64 $(GO) build -ldflags '-s -w' -o internal/agent/agentbin/agent-amd64 ./inventory-agent
	GOOS=linux GOARCH=arm64 $(GO) build -ldflags '-s -w' -o internal/agent/agentbin/agent-arm64 ./inventory-agent
	$(GO) build -tags agents -ldflags '-s -w -X main.version=$(VERSION)' -o bin/bootd ./cmd/bootd

ARCHES = amd64 arm64
DIST = dist

dist: build
	$(NEED) nfpm
	packaging/dist.sh "$(DIST)" "$(VERSION)" $(ARCHES)

test:
	$(NEED) go cc
	CGO_ENABLED=1 $(GO) test -race ./...

# Only the packages that have such tests. The VMs take longest and mostly wait, so
# they start first and the others take turns beside them.
REAL = ./lab/e2e/ $(filter-out ./lab/e2e/,$(sort $(dir $(shell grep -rl --include='*_test.go' '^//go:build real' .))))

test-real: build
	$(NEED) kube
	@lab/setup.sh
	$(GO) test -tags real -count=1 -p 2 -parallel 2 -timeout 40m $(REAL)

lint:
	$(NEED) go lint
	$(GO) vet -tags real ./...
	env golangci-lint run

demo: build
	@lab/setup.sh
	$(GO) run ./lab/demo

demo-cluster: build
	$(NEED) kube
	@lab/setup.sh
	$(GO) run ./lab/okd/demo

bench: build
	@lab/setup.sh
	$(GO) run ./lab/bench $(BENCH)

soak:
	$(MAKE) bench BENCH=soak

fuzz:
	$(NEED) go
	scripts/fuzz.sh

clean:
	rm -rf bin dist internal/agent/agentbin/agent-*
