#!/usr/bin/env bash
# Builds an archive for each OS/ARCH among its arguments, and their checksums, into dist/.
set -euo pipefail
cd "$(dirname "$0")/.."

version=$(git describe --tags --always --dirty)
rm -rf dist
for platform in "$@"; do
  name=binwake-$version-${platform/\//-}
  mkdir -p "dist/$name"
  CGO_ENABLED=0 GOOS=${platform%/*} GOARCH=${platform#*/} \
    go build -trimpath -ldflags "-s -w ${STAMP:-}" -o "dist/$name/binwake" ./scripts/binwake
  cp -R README.md CHANGELOG.md docs "dist/$name"
  tar -C dist -czf "dist/$name.tar.gz" "$name"
  rm -r "dist/$name"
done
cd dist
shasum -a 256 -- *.tar.gz | tee SHA256SUMS
