# The front door. Each "##" comment is a line of `make help`.

export AWS_EC2_METADATA_DISABLED := true
export SAM_CLI_TELEMETRY := 0

PREFIX ?= $(if $(shell test -w /usr/local/bin && echo yes),/usr/local,$(HOME)/.local)
# The race detector needs a C compiler, so it is off unless asked for: make test RACE=-race
RACE ?=
# One package at a time, as each starts servers of its own. `make lint` runs vet.
GO_TEST := go test $(RACE) -count=1 -p 1 -parallel 4 -vet=off
# Tests that need more than MySQL carry a build tag, and have a target of their own. The files in
# scripts/make add theirs.
TAGS := kafka upgrade

.PHONY: help build install demo test test-kafka test-upgrade lint clean

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-14s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build bin/binwake
	CGO_ENABLED=0 go build -trimpath -o bin/binwake ./scripts/binwake

install: build ## Copy binwake to PREFIX/bin (/usr/local if writable, else ~/.local)
	install -d "$(PREFIX)/bin"
	install bin/binwake "$(PREFIX)/bin/binwake"
	@case ":$$PATH:" in *":$(PREFIX)/bin:"*) ;; *) echo "Add $(PREFIX)/bin to your PATH." ;; esac

demo: build ## Run binwake between two new MySQL servers
	@go run ./scripts/demo

test: ## Run the unit tests, and the end-to-end tests on real MySQL servers
	@# -p 1 would also compile one package at a time.
	go build $(RACE) ./...
	$(GO_TEST) -timeout 10m ./...

test-kafka: ## Run the tests that need Apache Kafka (Docker, or Java and Maven)
	$(GO_TEST) -timeout 10m -tags kafka ./tests/kafka

test-upgrade: ## Go on from what the released binwake stored, in every kind of sink (needs git, conda and Kafka)
	$(GO_TEST) -timeout 15m -tags upgrade ./tests/upgrade

lint: ## Run golangci-lint and go vet on everything, tests too
	golangci-lint run --build-tags "$(TAGS)" ./...
	go vet -tags "$(TAGS)" ./...

clean: ## Remove what was built
	rm -rf bin .aws-sam

-include $(wildcard scripts/make/*.mk)
