TAGS += deploy

.PHONY: template events push-capture lint-templates test-deploy

template: build ## Write template.yaml from infra/example.yaml
	bin/binwake template --config infra/example.yaml > template.yaml

events: ## Write the samples in events/ from what capture publishes
	$(GO_TEST) ./tests/deploy -run TestSamplesAreWhatCapturePublishes -update

push-capture: ## Push the capture service's image to ECR, and print its name
	@scripts/push-capture.sh

lint-templates: ## Check every kind of template with cfn-lint and sam validate
	$(GO_TEST) -tags deploy ./tests/deploy -run TestTemplatesPassTheLinters

test-deploy: ## Run the deployed programs (needs Kafka, moto_server and aws-lambda-rie)
	$(GO_TEST) -timeout 10m -tags deploy ./tests/deploy -run TestStack
