#!/usr/bin/env bash
# Reads a table from the source again: in a deployed stack with --stack, and else in a local run.
set -euo pipefail

usage='usage: scripts/resync.sh DB.TABLE [--prune] [--wait] [--stack NAME | --config FILE]

  --prune   also delete rows that the source does not have
  --wait    show progress until every sink has applied it'
case ${1:-} in
"") echo "$usage" >&2 && exit 2 ;;
-h | --help) echo "$usage" && exit ;;
esac

root=$(cd "$(dirname "$0")/.." && pwd)
binwake=${BINWAKE:-$(command -v binwake || echo "$root/bin/binwake")}
if [[ $binwake == "$root/bin/binwake" && ! -x $binwake ]]; then
  make -C "$root" build >&2
fi
exec "$binwake" resync "$@"
