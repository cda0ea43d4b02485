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
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install "$MITBENCH_SOURCE"
        env:
          # A wheel's path or a git URL, pinned to a version.
          MITBENCH_SOURCE: ${{ vars.MITBENCH_SOURCE }}
      - uses: actions/cache/restore@v4
        with:
          path: nights/${{ matrix.target }}
          key: nights-${{ matrix.target }}-${{ github.run_id }}
          restore-keys: nights-${{ matrix.target }}-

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
      - run: ./nightly.sh publish "$TARGET"

      - if: ${{ !cancelled() }}
        run: ./nightly.sh report "$TARGET"
      - if: ${{ !cancelled() }}
        uses: actions/cache/save@v4
        with:
          path: nights/${{ matrix.target }}
          key: nights-${{ matrix.target }}-${{ github.run_id }}
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: mitbench-${{ matrix.target }}
          path: out/${{ matrix.target }}
