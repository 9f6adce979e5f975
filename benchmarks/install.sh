#!/usr/bin/env bash
# Install a built wheel, and the git URL of this checkout, each into an empty environment elsewhere,
# and run an audit there. With QUICK_START=1, also time the README's two audits.
set -euo pipefail
checkout="$(cd "$(dirname "$0")/.." && pwd)"
work="$(mktemp -d)"
trap 'rm -rf "$work"' EXIT
cd "$work"
export REWARDVET_CACHE="$work/cache"
python3 -m pip wheel --quiet --no-deps --wheel-dir dist "$checkout"
printf 'def score(response, reference):\n    return float(reference in response)\n' >reward.py

for source in dist/*.whl "git+file://$checkout"; do
  rm -rf env
  python3 -m venv env
  env/bin/pip install --quiet --no-compile torch==2.13.0 "$source"
  env/bin/rewardvet --version
  env/bin/rewardvet audit python:reward.py:score --limit 40 --probe shotgun | grep FAIL
  # A missing extra must name the command that installs it.
  (env/bin/rewardvet serve python:reward.py:score 2>&1 || true) | grep 'pip install'
done
if [ -n "${QUICK_START:-}" ]; then
  env/bin/pip install --quiet "$checkout[gym]"
  time env/bin/rewardvet audit reasoning-gym:number_sorting
  time env/bin/rewardvet audit judge:google/flan-t5-base
fi
