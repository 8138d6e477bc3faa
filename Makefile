export CGO_ENABLED := 0

# Where .ci/run installs golangci-lint, goreleaser, helm, kube-apiserver and SeaweedFS.
export AUTOETCD_TOOLS ?= /var/tmp/autoetcd-tools
export PATH := $(PATH):$(AUTOETCD_TOOLS)/conda/bin

TAGS := system,bench,kube,upstream
# More flags for go test, such as TESTFLAGS='-v -run Wiped'.
TESTFLAGS ?=
# The process tests that test-race runs, as a regular expression.
# The detector slows members tenfold, so none of these depends on how fast leadership moves.
RACE_SLICE ?= $(subst $() ,|,$(strip \
	TestAWipedMemberReturnsUnderANewID TestASpareForwards TestOneSurvivorRebuildsQuorum TestEveryDiskLostComesBack \
	TestARollbackUndoesADelete TestV2ServesEtcdsOwnClient TestGatewayOutlivesItsSeed TestProxyStoresARightOnce))
# The benchmark's rows, as a regular expression, and its runs of each.
ROWS ?= .
RUNS ?= 5
# How long each fuzz target runs. A time such as 10m works too, but at its end a race
# in Go's fuzzer can report "context deadline exceeded" as a failure.
FUZZTIME ?= 50000x
# The size of a soak, and its first seed.
SCHEDULES ?= 100000
FAULTS ?= 504
ENDURE ?= 1h
SEED ?= 1

# What `autoetcd version` prints: the tag, else the commit. Outside git, pass VERSION=v1.2.3.
export VERSION := $(shell git describe --tags --match 'v[0-9]*' --always --dirty 2>/dev/null || echo unknown)
# The archives to release, if not all four, such as TARGETS=linux_amd64,darwin_arm64.
TARGETS ?=

# The architecture of image and image-compat.
ARCH ?= $(shell go env GOARCH)
# Where push sends TAG and TAG-compat, such as IMAGE=registry.example.com/autoetcd TAG=v1.
IMAGE ?=
TAG ?=
# A static busybox to use instead of Debian's. {arch} in the path stands for the architecture.
BUSYBOX ?=

busybox = $(or $(BUSYBOX),dist/linux-{arch}/busybox)
fetched-busybox = $(if $(BUSYBOX),,$(1:%=dist/linux-%/busybox))
stamp = -X github.com/autoetcd/autoetcd/internal/sys/version.stamp=$$VERSION
pack = go run ./tools/image -binary 'dist/linux-{arch}/autoetcd'

.PHONY: build release image image-compat push manifests reference test test-race released test-system test-release test-kube test-upstream vet lint bench profile fuzz fuzz-slice soak always

build:
	go build -ldflags="$(stamp)" -o bin/autoetcd ./cmd/autoetcd
	ln -sf autoetcd bin/etcd
	ln -sf autoetcd bin/etcdctl
	ln -sf autoetcd bin/etcdutl

# Writes dist/release and publishes nothing. goreleaser has no flag that picks targets.
release:
	sed '$(if $(TARGETS),s/targets: .*/targets: [$(TARGETS)]/)' .goreleaser.yaml | goreleaser release --snapshot --clean --timeout 2h --config -

image: dist/linux-$(ARCH)/autoetcd
	$(pack) -arch $(ARCH) -name localhost/autoetcd:dev -output dist/autoetcd-image.tar

image-compat: dist/linux-$(ARCH)/autoetcd $(call fetched-busybox,$(ARCH))
	$(pack) -arch $(ARCH) -busybox '$(busybox)' -name localhost/autoetcd:dev-compat -output dist/autoetcd-compat-image.tar

ifneq ($(filter push,$(MAKECMDGOALS)),)
$(if $(and $(IMAGE),$(TAG)),,$(error say where to push: make push IMAGE=registry.example.com/autoetcd TAG=v1))
endif
push: dist/linux-amd64/autoetcd dist/linux-arm64/autoetcd $(call fetched-busybox,amd64 arm64)
	$(pack) -arch amd64,arm64 -push -name '$(IMAGE):$(TAG)'
	$(pack) -arch amd64,arm64 -push -name '$(IMAGE):$(TAG)-compat' -busybox '$(busybox)'

dist/linux-%/autoetcd: always
	GOOS=linux GOARCH=$* go build -buildvcs=false -ldflags="-s -w $(stamp)" -o $@ ./cmd/autoetcd

dist/linux-%/busybox:
	tools/image/fetch-busybox $* $@

# Renders deploy/ again after a change to the chart or a profile. Needs helm.
manifests:
	go test -tags system -count 1 ./test/chart -update

# Writes docs/reference.md again, and records new commands, flags, chart values and fields as released.
reference:
	go test -count 1 -run 'TestReference|TestWhatWasReleased' ./cmd/autoetcd -update

# Needs only Go.
test:
	go test -timeout 30m ./... $(TESTFLAGS)

# The unit tests, and the process tests in RACE_SLICE with members that have the race detector too. Needs a C compiler.
# The mutants run without the detector anyway. The contract has many members in one process,
# and etcd writes global variables whenever it parses one's flags.
test-race: export CGO_ENABLED := 1
test-race:
	go test -race -timeout 20m -skip 'Mutant|RealPartsKeepTheContract' ./internal/... ./cmd/... $(TESTFLAGS)
	go test -race -timeout 20m -run '$(RACE_SLICE)' ./test/e2e/... $(TESTFLAGS)

# The last release, which the upgrade tests begin with. Needs the repository's history.
released:
	.ci/released

# Needs Linux, root, iproute2, util-linux, nftables, kube-apiserver, helm, SeaweedFS, slapd, Chromium,
# Patroni, PostgreSQL, npm's etcd3 and azurite, promtool, .ci/old-etcds and .ci/fake-gcs. The tests have no network, so the modules are fetched first.
test-system: released
	go mod download
	go test -tags system -count 1 -timeout 30m ./test/system ./test/browser ./test/chart ./internal/backup/store $(TESTFLAGS)

# Needs Linux, git, goreleaser, systemd-analyze and bash-completion.
test-release:
	go mod download
	go test -tags system -count 1 -timeout 30m ./test/release $(TESTFLAGS)

# Needs what test/kubelab needs, and helm. docs/images.md has the command for another cluster.
test-kube: image image-compat released
	.ci/old-etcds
	go test -tags kube -c -o dist/kube.test ./test/kube
	test/kube/run-in-lab dist/kube.test $(TESTFLAGS)

# etcd's own end-to-end tests, on stock and on ours. Needs root, iproute2, util-linux, curl and .ci/old-etcds.
test-upstream:
	go test -tags upstream -count 1 -timeout 2h ./test/upstream $(TESTFLAGS)

vet:
	go vet -tags $(TAGS) ./...

# A cache that two checkouts share reports the other's paths, which no exception matches.
lint: export GOLANGCI_LINT_CACHE ?= $(CURDIR)/dist/lint-cache
lint: vet
	golangci-lint run

bench:
	cd test/bench && go test -tags bench -timeout 90m -run 'TestBench/($(ROWS))' -runs $(RUNS) $(TESTFLAGS)

# Records the profile by which the compiler optimises cmd/autoetcd. Run it after an upgrade of etcd, gRPC or Go.
profile:
	cd test/bench && GOFLAGS=-trimpath go test -tags bench -run TestProfile -profile ../../cmd/autoetcd/default.pgo

# go test fuzzes one target at a time.
each-fuzzer = set -e; for file in $$(grep -rl --include='*_test.go' '^func Fuzz' .); do \
	for target in $$(sed -n 's/^func \(Fuzz[A-Za-z0-9_]*\).*/\1/p' $$file); do \
		go test -run '^$$' $$(dirname $$file) $(1); \
	done; \
done

fuzz:
	@$(call each-fuzzer,-fuzz "^$$target\$$" -fuzztime $(FUZZTIME))

# Seeded mutations. Behind -args, go test does not see -fuzz, and so does not compile etcd again for coverage.
fuzz-slice:
	@export GODEBUG=fuzzseed=$(SEED); $(call each-fuzzer,-count 1 -parallel 1 -args -test.fuzz "^$$target\$$" -test.fuzztime 2000x -test.fuzzcachedir '$(CURDIR)/dist/fuzz')

# The long version of the simulator, the fault campaign, the fuzzers and the run that watches for growth.
# Needs what test-system needs.
soak: fuzz
	go test -count 1 -timeout 0 -v -run '^TestSchedules$$' ./test/sim -schedules $(SCHEDULES) -seed $(SEED)
	go test -tags system -count 1 -timeout 0 -v -run FaultCampaign ./test/system -faults $(FAULTS) -fault-seed $(SEED)
	go test -tags system -count 1 -timeout 0 -v -run NothingGrows ./test/system -endure $(ENDURE)
