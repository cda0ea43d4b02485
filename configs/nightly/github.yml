# Save as .github/workflows/nightly.yml. To accept an intended change:
#   gh workflow run nightly.yml -f accept=db1
name: nightly

on:
  schedule:
    - cron: "17 1 * * *"
  workflow_dispatch:
    inputs:
      accept:
        description: The target whose new results become its reference

permissions:
  contents: write
  issues: write

env:
  COST_OVER: flags=off

jobs:
  measure:
    # A runner that can reach the targets, and is none of them.
    runs-on: self-hosted
    timeout-minutes: 330
    strategy:
      fail-fast: false
      matrix:
        target: [db1, db2]
    concurrency: mitbench-${{ matrix.target }}
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v5
      # The runner's own Python, 3.11 or newer. setup-python has builds for Ubuntu alone.
      - run: |
          python3 -m venv "$RUNNER_TEMP/venv"
          "$RUNNER_TEMP/venv/bin/pip" install "$MITBENCH_SOURCE"
          echo "$RUNNER_TEMP/venv/bin" >>"$GITHUB_PATH"
        env:
          # A wheel's path or a git URL, pinned to a version.
          MITBENCH_SOURCE: ${{ vars.MITBENCH_SOURCE }}
      - run: ./nightly.sh fetch "$TARGET"

      - run: exec ./nightly.sh measure "$TARGET"
        env:
          SSH_KEY: ${{ secrets.SSH_KEY }}
          KNOWN_HOSTS: ${{ secrets.KNOWN_HOSTS }}
      - if: always()
        run: exec ./nightly.sh restore "$TARGET"
        env:
          SSH_KEY: ${{ secrets.SSH_KEY }}
          KNOWN_HOSTS: ${{ secrets.KNOWN_HOSTS }}

      - if: inputs.accept == matrix.target
        run: ./nightly.sh accept "$TARGET"
      - if: inputs.accept != matrix.target
        run: ./nightly.sh gate "$TARGET"
      - if: ${{ !cancelled() }}
        run: ./nightly.sh publish "$TARGET"
      - if: ${{ !cancelled() }}
        run: ./nightly.sh report "$TARGET"
      - if: always()
        uses: actions/upload-artifact@v6
        with:
          name: mitbench-${{ matrix.target }}
          path: out/${{ matrix.target }}

  # One summary and one page of trends for all targets.
  fleet:
    needs: measure
    if: ${{ !cancelled() }}
    runs-on: self-hosted
    steps:
      - uses: actions/checkout@v5
      - run: |
          python3 -m venv "$RUNNER_TEMP/venv"
          "$RUNNER_TEMP/venv/bin/pip" install "$MITBENCH_SOURCE"
          echo "$RUNNER_TEMP/venv/bin" >>"$GITHUB_PATH"
        env:
          MITBENCH_SOURCE: ${{ vars.MITBENCH_SOURCE }}
      - run: for target in db1 db2; do ./nightly.sh fetch "$target"; done
      - run: ./nightly.sh fleet db1 db2
      - if: always()
        uses: actions/upload-artifact@v6
        with:
          name: mitbench-fleet
          path: out/trends.html

  # A job of its own, so that a timeout or a runner that has died is told of too.
  notify:
    needs: measure
    if: always() && needs.measure.result != 'success'
    runs-on: ubuntu-latest
    steps:
      - run: |
          title="The nightly mitbench run has failed"
          open=$(gh issue list --search "in:title \"$title\"" --json number --jq '.[0].number')
          if [ -n "$open" ]; then
            gh issue comment "$open" --body "$RUN"
          else
            gh issue create --title "$title" --body "$RUN"
          fi
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
          RUN: ${{ github.server_url }}/${{ github.repository }}/actions/runs/${{ github.run_id }}
