export CGO_ENABLED := 0

# Where .ci/run installs golangci-lint and kube-apiserver.
AUTOETCD_TOOLS ?= /var/tmp/autoetcd-tools
export PATH := $(PATH):$(AUTOETCD_TOOLS)/conda/bin

TAGS := system,bench
# More flags for go test, such as TESTFLAGS='-v -run Wiped'.
TESTFLAGS ?=
# The benchmark's rows, as a regular expression, and its runs of each.
ROWS ?= .
RUNS ?= 5
# How long each fuzz target runs.
FUZZTIME ?= 10s

.PHONY: build test test-system vet lint bench fuzz

build:
	go build -o bin/autoetcd ./cmd/autoetcd
	ln -sf autoetcd bin/etcd
	ln -sf autoetcd bin/etcdctl

# Needs only Go.
test:
	go test -timeout 20m ./... $(TESTFLAGS)

# Needs Linux, root, iproute2, util-linux, kube-apiserver and ../shared. The tests
# have no network, so the modules are fetched first.
test-system:
	go mod download
	go test -tags system -count 1 -timeout 20m ./test/system $(TESTFLAGS)

vet:
	go vet -tags $(TAGS) ./...

lint: vet
	golangci-lint run

bench:
	cd test/bench && go test -tags bench -timeout 60m -run 'TestBench/($(ROWS))' -runs $(RUNS)

# go test fuzzes one target at a time.
fuzz:
	@set -e; for file in $$(grep -rl --include='*_test.go' '^func Fuzz' .); do \
		for target in $$(sed -n 's/^func \(Fuzz[A-Za-z0-9_]*\).*/\1/p' $$file); do \
			go test -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) $$(dirname $$file); \
		done; \
	done
