TAGS += web verifybench

.PHONY: test-web bench-verify

test-web: ## Drive the web page in headless Chromium
	$(GO_TEST) -timeout 10m -tags web ./tests/web

bench-verify: ## Time verify against a snapshot of a million rows
	go test -timeout 30m -tags verifybench -run '^$$' -bench . -benchtime 3x ./tests/verifybench
