TAGS += sinks

.PHONY: test-sinks bench-sinks

test-sinks: ## Hold every sink to one contract, on real OpenSearch, Redis, moto and MySQL (needs conda)
	$(GO_TEST) -timeout 15m -tags sinks ./tests/sinks

bench-sinks: ## Measure each sink's rate through the real handler
	go test -timeout 15m -tags sinks -run '^$$' -bench . -benchtime 20x ./tests/sinks
