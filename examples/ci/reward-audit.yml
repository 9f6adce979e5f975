# Copy to .github/workflows/. It fails a pull request that makes the reward gameable.
name: Reward audit

on:
  pull_request:
    paths: ["reward/**"]

permissions:
  contents: read

jobs:
  audit:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      # List rewardvet there, by the path or Git URL of your copy, beside what the reward imports.
      - run: pip install -r reward/requirements.txt
      - uses: actions/cache@v4
        with:
          path: ~/.cache/rewardvet
          key: rewardvet-${{ github.sha }}
          restore-keys: rewardvet-
      - run: sh reward/gate.sh reward/model.toml reward/rollouts.jsonl reward/exploits audit
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: reward-audit
          path: audit
