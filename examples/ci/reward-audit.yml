# Copy to .github/workflows/. It fails a pull request that makes the reward gameable, and
# posts the findings on it.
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

  # A job of its own, so that the pull request's code never runs beside a token that can write.
  comment:
    needs: audit
    if: ${{ !cancelled() && !github.event.pull_request.head.repo.fork }}
    runs-on: ubuntu-latest
    permissions:
      pull-requests: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: reward-audit
      - run: gh pr comment "$NUMBER" --body-file summary.md --edit-last --create-if-none
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
          NUMBER: ${{ github.event.pull_request.number }}
