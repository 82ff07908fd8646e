#!/usr/bin/env bash
# Builds the capture service's image, pushes it to your account's ECR, and prints its name for the
# template's CaptureImage. Set PLATFORM=linux/amd64 for a stack whose Architecture is x86_64.
set -euo pipefail
cd "$(dirname "$0")/.."
name=binwake-capture

repository=$(aws ecr describe-repositories --repository-names $name --query 'repositories[0].repositoryUri' --output text 2>/dev/null ||
  aws ecr create-repository --repository-name $name --query repository.repositoryUri --output text)
# A new tag each time, since CloudFormation replaces the task only if the image's name changes.
image=$repository:$(date -u +%Y%m%d-%H%M%S)
{
  aws ecr get-login-password | docker login --username AWS --password-stdin "${repository%%/*}"
  docker build --platform "${PLATFORM:-linux/arm64}" --file capture/Dockerfile --tag "$image" .
  docker push "$image"
} >&2
echo "$image"
