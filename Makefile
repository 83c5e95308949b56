# Without GOEXPERIMENT=simd the networks run 7 to 9 times slower.
export GOTOOLCHAIN := go1.27.3
export GOEXPERIMENT := simd
export CGO_ENABLED := 0

PREFIX ?= /usr/local
TOOLS := $(or $(MALKIN_TOOLS),$(CURDIR)/.tools)
GOLANGCI_LINT := github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
GORELEASER := github.com/goreleaser/goreleaser/v2@v2.18.2
GOVULNCHECK := golang.org/x/vuln/cmd/govulncheck@v1.10.0
FUZZTIME ?= 10m
PYTHON := $(TOOLS)/python/bin/python

.PHONY: build gpu install demo check-manual test test-full test-arm test-servers test-race test-load test-llm fuzz lint vuln vectors check-references bench bench-scaling test-gpu bench-gpu starter commonplace release

build:
	go build -o bin/malkin ./cmd/malkin

gpu:
	CGO_ENABLED=1 go build -tags gpu -o bin/malkin-gpu ./cmd/malkin

install: build
	install -d $(DESTDIR)$(PREFIX)/bin
	install bin/malkin $(DESTDIR)$(PREFIX)/bin/malkin

demo: build
	go build -o bin/standins ./demo/standins
	demo/run.sh

# Runs every example of the manual, and lists those whose output has changed.
check-manual: build
	work=$$(mktemp -d) && trap 'rm -rf "$$work"' EXIT && cd "$$work" && $(CURDIR)/demo/guide.sh

test:
	go test ./...

test-full:
	MALKIN_TEST_FULL=1 go test ./internal/network

# QEMU's default processor has the matrix extension, at a vector length that GoMLX does not expect.
test-arm:
	GOARCH=arm64 go test -trimpath -exec qemu-aarch64 ./internal/network -run 'Timm/cpu/(triview|vit|swin)'

test-gpu:
	CGO_ENABLED=1 MALKIN_TEST_FULL=1 go test -tags gpu ./internal/engine ./internal/network -run '(GPU|Timm)/^gpu' -v -timeout 30m

test-servers:
	scripts/with-servers.sh $(MAKE) test

# The skipped tests retrain, drive a browser or replay long sequences, which takes minutes under the race detector.
test-race:
	CGO_ENABLED=1 go test -race ./internal/service/... -skip 'Gate|TurnQuarantineOff|Retraining|Browser|Pages|UploadsOutlast|NamedFile|RandomSequences|Released'

test-load:
	MALKIN_TEST_UPLOADS=10000 scripts/with-servers.sh go test ./internal/service -run ExactlyOneResult -v -count 1 -timeout 40m

test-llm:
	scripts/with-llms.sh go test ./internal/behaviour -run RealServers -v -count 1

# By default, shrinking each new input may take a minute of the run.
fuzz:
	git grep -o '^func Fuzz\w*' -- '*_test.go' | while IFS=': ' read -r file _ name; do \
		go test ./$$(dirname $$file) -run '^$$' -fuzz "^$$name\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 100x || exit; done

lint: $(TOOLS)/linters
	go vet ./...
	go run $(GOLANGCI_LINT) run
	$(TOOLS)/linters/bin/ruff check .
	$(TOOLS)/linters/bin/ruff format --check .
	$(TOOLS)/linters/bin/mypy

vuln:
	go run $(GOVULNCHECK) ./...

$(TOOLS)/linters:
	python3 -m venv $@ && $@/bin/pip install -q ruff mypy numpy pillow || { rm -rf $@; exit 1; }

$(TOOLS)/python:
	python3 -m venv $@ && $@/bin/pip install -q -r reference/requirements.txt || { rm -rf $@; exit 1; }

vectors: $(TOOLS)/python
	$(PYTHON) reference/vectors.py

# Needs Debian's libwine and nsis-common, and the Hugging Face hub.
check-references: build $(TOOLS)/python
	$(PYTHON) reference/imports.py bin/malkin /usr/lib/x86_64-linux-gnu/wine /usr/share/nsis
	$(PYTHON) reference/exports.py bin/malkin /usr/share/nsis /usr/share/doc/libwine
	$(PYTHON) reference/pretrained.py bin/malkin

# Needs 7z, upx, GNU time, libfuzzy and 10 GB of disk.
bench: build $(TOOLS)/python
	go build -o bin/standins ./demo/standins
	$(PYTHON) reference/bench.py $(BENCH)

# Needs zip, 7z, curl, GNU time, and 15 GB of disk.
bench-scaling: build
	python3 reference/scaling.py $(BENCH)

bench-gpu: $(TOOLS)/python
	CGO_ENABLED=1 go test -c -tags gpu -o bin/train.test ./internal/train
	$(PYTHON) reference/bench_gpu.py bin/train.test $(BENCH)

# DATA is the folder that holds backdoors/ and backdoors-unseen/.
starter: build
	starter/train.sh $(DATA) $(TOOLS)/starter

commonplace:
	internal/commonplace/generate/corpus.sh $(TOOLS)/commonplace
	go run ./internal/commonplace/generate $(TOOLS)/commonplace/corpus internal/commonplace

release:
	go run $(GORELEASER) release --snapshot --clean
