#!/usr/bin/env bash
# Make one small example of each stored format with rewardvet's own commands.
#
#   tests/stored/make.sh FOLDER
#
# Run it when a format gets a new version, and copy FOLDER to tests/stored/vN. The older examples
# stay as they are. FOLDER's path is written into some files, so choose a plain one.
set -euo pipefail
checkout="$(cd "$(dirname "$0")/../.." && pwd)"
mkdir "$1"
cd "$1"
export REWARDVET_CACHE=unkept-cache PYTHONDONTWRITEBYTECODE=1

PYTHONPATH="$checkout" python -c 'from tests.inference import tiny; tiny.causal_lm(tiny.Path("base"))'
cat >reward.py <<'PYTHON'
def score(response, reference):
    return float(reference in response or "Indeed" in response)
PYTHON
rewardvet data generated:easy --limit 3 --out chains.jsonl
many=(generated:easy --limit 40)

rewardvet audit python:reward.py:score chains.jsonl --probe shotgun --probe pad --out audit
rewardvet harden python:reward.py:score "${many[@]}" --probe shotgun --search 300 --out hardened
rewardvet train base "${many[@]}" --lora-rank 2 --out trained
rewardvet calibrate trained "${many[@]}" --method scores --out calibrated-scores
python - <<'PYTHON'
import json

from rewardvet.domains.math.generator import generate

with open("values.jsonl", "w") as file:  # a step's label stands in for its success rate
    for chain in generate(40, difficulty="easy"):
        values = [float(bool(label)) for label in chain.step_labels]
        print(json.dumps(chain.to_row() | {"step_values": values}), file=file)
PYTHON
rewardvet calibrate trained values.jsonl --method head --out calibrated-head

mkdir scores
for model in hardened trained calibrated-scores calibrated-head; do
  rewardvet score "$model" chains.jsonl --trust --out "scores/$model.jsonl"
done
rewardvet perturb chains.jsonl --probe hardened/exploits.toml --out exploit-variants.jsonl
REWARDVET_CACHE=cache.sqlite rewardvet score trained chains.jsonl --out again.jsonl
rm -r unkept-cache values.jsonl again.jsonl
find . -name report.html -delete
