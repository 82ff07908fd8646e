TAGS += chaos size bench

.PHONY: test-versions test-mariadb test-tables chaos test-size fuzz bench

EXACTNESS := go test -count=1 -parallel 4 -timeout 20m ./tests/e2e ./tests/apply -run 'Scenarios|Random|Keys|Handler|LongText'
MARIADBD ?= $(shell PATH="$$PATH:/usr/sbin" command -v mariadbd)
mysqld = $$(go run ./tests/server/conda $(1))/bin/mysqld

test-versions: ## Run the scenario and property tests on MySQL 5.7, 8.0 and 9.6 (needs conda)
	BINWAKE_MYSQLD=$(call mysqld,mysql=5.7.20) $(EXACTNESS)
	BINWAKE_MYSQLD=$(call mysqld,mysql-server=8.0.33) $(EXACTNESS)
	BINWAKE_MYSQLD=$(call mysqld,mysql-server=9.6.0) $(EXACTNESS)

test-mariadb: ## Run them with MariaDB as source and target, and the scenarios from MySQL to MariaDB
	@test -n "$(MARIADBD)" || { echo "mariadbd is missing; install MariaDB, or set MARIADBD"; exit 1; }
	BINWAKE_MYSQLD=$(MARIADBD) $(EXACTNESS)
	BINWAKE_TARGET_MYSQLD=$(MARIADBD) go test -count=1 ./tests/e2e -run Scenarios

TABLES ?= 5000
test-tables: ## Draw TABLES random tables, change them and compare (BINWAKE_TABLE_SEED runs one again)
	BINWAKE_TABLES=$(TABLES) go test -count=1 -parallel 4 -timeout 0 -v ./tests/e2e -run RandomTables

FAULTS ?= 500
OPERATOR_FAULTS ?= $(FAULTS)
INTERVALS ?= short
chaos: ## Run random writers and DDL under FAULTS crashes and as many operators' faults (BINWAKE_SEED repeats the choices)
	BINWAKE_FAULTS=$(FAULTS) BINWAKE_OPERATOR_FAULTS=$(OPERATOR_FAULTS) BINWAKE_INTERVALS=$(INTERVALS) \
		go test -count=1 -parallel 4 -timeout 0 -tags chaos -v ./tests/chaos

ROWS ?= 10000000
test-size: ## Resync and prune a table of ROWS rows in MySQL, and of a tenth as many in Redis
	BINWAKE_ROWS=$(ROWS) go test -count=1 -parallel 2 -timeout 0 -tags size -v ./tests/size

FUZZTIME ?= 3m
fuzz: ## Fuzz each decoder for FUZZTIME
	@set -e; grep -rlE '^func Fuzz' internal | while read -r file; do \
		for target in $$(grep -oE '^func Fuzz[A-Za-z]+' "$$file" | cut -c6-); do \
			go test -run '^$$' -fuzz "^$$target$$" -fuzztime $(FUZZTIME) "./$$(dirname "$$file")"; \
		done; \
	done

BENCH ?= .
bench: ## Measure binwake beside Debezium and MySQL's own replica (see docs/performance.md)
	go test ./internal/sink/mysql -run '^$$' -bench Handler
	go test -count=1 -timeout 0 -tags bench -v ./tests/bench -run '^$$' -bench '$(BENCH)' -benchtime 1x
