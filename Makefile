# Programs that are not on the PATH go into .tools/bin; scripts/install-tools has the recipes.
export PATH := $(PATH):$(CURDIR)/.tools/bin

GOLANGCI_LINT := golangci-lint@2.12.2
BUF           := buf@1.66.0
TEST_TOOLS    := redis-server envoy prometheus promtool chromium
LINT_TOOLS    := $(GOLANGCI_LINT) $(BUF) shellcheck luacheck lua-language-server
DEPLOY_TOOLS  := $(TEST_TOOLS) kubectl kube-apiserver etcd goreleaser actionlint docker-compose
REDIS_SERVERS := redis-server@6.2 redis-server@7.4 redis-server@8.8 valkey-server@9.1
NODE_BIN      := $(CURDIR)/.tools/examples/node/node_modules/.bin
SHELL_SCRIPTS := .ci/run $(filter-out scripts/lint,$(wildcard scripts/*)) deploy/k8s/redis-cluster/form-cluster

.PHONY: build run generate tools test test-redis-versions test-differential test-upgrade test-deploy bench bench-faults lint

# Builds bin/rlsd.
build:
	CGO_ENABLED=0 go build -trimpath -o bin/rlsd ./cmd/rlsd

# Serves the example limits from memory.
run: build
	bin/rlsd serve --limits examples/limits.yaml

# Regenerates api/rlsd/v1 from its .proto.
generate:
	@scripts/install-tools $(BUF)
	cd api && $(BUF) generate

# Installs what the tests need, after which a plain "go test" works too.
tools:
	@scripts/install-tools $(TEST_TOOLS)

# Runs every test under the race detector, which also watches the servers that they start. By default
# it would keep each of those for a second after its exit.
test: export GORACE := atexit_sleep_ms=0
test: tools
	go build -race -o .tools/race/rlsd ./cmd/rlsd
	TESTENV_RLSD="$(CURDIR)/.tools/race/rlsd" go test -race -count=1 ./...

# Runs the backends' tests on each supported server. Needs micromamba.
test-redis-versions:
	@scripts/install-tools $(REDIS_SERVERS)
	@set -e; for server in $(REDIS_SERVERS); do \
		echo "== $$server"; \
		TESTENV_REDIS_SERVER="$$(command -v $$server)" go test -count=1 ./internal/backends/... ./internal/board; \
	done

# Runs the image, the manifests and a release of the last commit. Needs Linux, root, buildah,
# redis-cli and micromamba.
test-deploy:
	@scripts/install-tools $(DEPLOY_TOOLS)
	go test -tags deploy -count=1 -timeout 20m -v ./deploy/test

# Measures rlsd against its targets. BENCH picks scenarios by regular expression, PEER names a binary
# of envoyproxy/ratelimit to compare with, and BENCH_FLAGS=--help lists the rest.
bench: build
	@scripts/install-tools redis-server envoy
	@go build -o bin/bench ./loadtest/bench
	@TESTENV_RLSD="$(CURDIR)/bin/rlsd" bin/bench $(if $(BENCH),--only '$(value BENCH)') $(if $(PEER),--peer "$(PEER)") $(BENCH_FLAGS)

# Measures rlsd through each fault of Redis, and with Redis far away, beside PEER if given.
# BENCH=soak watches its memory under long strain instead.
bench-faults: build
	@scripts/install-tools redis-server
	@go build -o bin/faults ./loadtest/faults
	@TESTENV_RLSD="$(CURDIR)/bin/rlsd" bin/faults $(if $(BENCH),--only '$(value BENCH)') $(if $(PEER),--peer "$(PEER)") $(BENCH_FLAGS)

# Compares "rlsd ratelimit" with envoyproxy/ratelimit, whose binary is REFERENCE, on generated
# limits and on the files in the directory LIMITS.
test-differential: tools
	go test -tags differential -count=1 -timeout 30m -v ./e2e/differential \
		-args -reference "$(abspath $(REFERENCE))" -limits "$(abspath $(LIMITS))"

# Runs this rlsd beside the last release, whose binary is PREVIOUS, on one Redis.
test-upgrade: tools
	go test -tags upgrade -count=1 -v ./e2e/upgrade -args -previous "$(abspath $(PREVIOUS))"

lint:
	@scripts/install-tools $(LINT_TOOLS)
	go mod tidy -diff
	go vet ./...
	$(GOLANGCI_LINT) run ./...
	shellcheck $(SHELL_SCRIPTS)
	scripts/lint-lua
	cd api && $(BUF) lint && $(BUF) format --diff --exit-code
	cd api && $(BUF) generate --output ../.tools/generated
	@for file in .tools/generated/rlsd/v1/*; do \
		diff -u "api/$${file#.tools/generated/}" "$$file" || { echo 'stale code: run "make generate"'; exit 1; }; \
	done
	scripts/build-examples --lint
	cd internal/admin/page && $(NODE_BIN)/biome ci --error-on-warnings . && $(NODE_BIN)/tsc
