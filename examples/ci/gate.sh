#!/bin/sh
# Usage: gate.sh MODEL DATA EXPLOITS_FOLDER OUT [further options of audit]
# Audits with the built-in probes and every saved exploit. Exits with 0 for a pass, 1 for a fail,
# 3 if the audit is inconclusive, and 2 or 4 if it could not run.
set -u
model=$1 data=$2 exploits=$3 out=$4
shift 4

if [ ! -d "$exploits" ]; then
    echo "$exploits is not a folder. Make it, even if no exploit is saved yet." >&2
    exit 2
fi
for file in "$exploits"/*.toml "$exploits"/*.txt; do
    if [ -f "$file" ]; then set -- "$@" --probe "$file"; fi
done

rewardvet audit "$model" "$data" --probe all --gate rl --trust --out "$out" --overwrite "$@"
status=$?

case $status in
0 | 1 | 3) cat "$out/summary.md" >>"${GITHUB_STEP_SUMMARY:-/dev/null}" ;;
esac
exit $status
