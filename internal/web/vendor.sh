#!/usr/bin/env bash
# Copies the files of lit-html that the page loads, so that go install needs no npm.
# With the argument "check", it fails unless the copies are those of the version in package.json.
set -euo pipefail
cd "$(dirname "$0")"

for file in LICENSE lit-html.js directive.js directive-helpers.js directives/live.js directives/repeat.js; do
  if [[ ${1:-} == check ]]; then
    cmp "node_modules/lit-html/$file" "page/lit-html/$file"
  else
    mkdir -p "$(dirname "page/lit-html/$file")"
    cp "node_modules/lit-html/$file" "page/lit-html/$file"
  fi
done
