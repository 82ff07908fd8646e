TAGS += peers outputs

.PHONY: test-peers test-outputs

test-peers: ## Compare records with real Debezium's and Maxwell's (Java, Maven, micromamba; UPDATE=-update rewrites the golden files)
	$(GO_TEST) -timeout 20m -tags peers -run TestReal ./tests/peers $(UPDATE)

test-outputs: ## Run the test of the Redis output (redis-server)
	$(GO_TEST) -timeout 5m -tags outputs -run TestRedisOutput ./tests/peers
