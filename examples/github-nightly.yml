# Copy this to .github/workflows/. A failing build stays red, and a proved fix becomes a pull request.
name: Nightly

on:
  schedule:
    - cron: "30 2 * * *"
  workflow_dispatch:

permissions:
  contents: write
  pull-requests: write

concurrency: nightly

jobs:
  build:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # For the search for the commit that broke the build.
          persist-credentials: false # The check runs code that a model wrote.

      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"

      - name: Install
        env:
          MENDLOOP_SOURCE: ${{ vars.MENDLOOP_SOURCE }} # A wheel's address, or git+URL.
        run: |
          pipx install "$MENDLOOP_SOURCE"
          pip install --editable . pytest
          echo "MENDLOOP_HOME=$RUNNER_TEMP/mendloop" >> "$GITHUB_ENV"

      # It holds proved fixes, known escalations and the last commit that passed.
      - uses: actions/cache/restore@v4
        with:
          path: ${{ runner.temp }}/mendloop
          key: mendloop-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: mendloop-

      - name: Build, and repair
        id: build
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        run: |
          code=0
          mendloop build --json -- pytest -q > "$RUNNER_TEMP/record.json" || code=$?
          jq --raw-output '"id=\(.id)\nstatus=\(.status)"' "$RUNNER_TEMP/record.json" >> "$GITHUB_OUTPUT"
          exit "$code"

      - name: Summarise
        if: ${{ !cancelled() && steps.build.outputs.id }}
        env:
          JOB: ${{ steps.build.outputs.id }}
        run: |
          # Indented, so that nothing from a log is read as Markdown.
          mendloop show "$JOB" | sed 's/^/    /' | tee "$RUNNER_TEMP/summary.md" >> "$GITHUB_STEP_SUMMARY"
          mendloop prune --older-than 30

      - name: Open a pull request
        if: ${{ !cancelled() && steps.build.outputs.status == 'fixed' }}
        env:
          GH_TOKEN: ${{ github.token }}
          JOB: ${{ steps.build.outputs.id }}
        run: |
          # Named for the patch, so that the same fix opens one pull request and not one a night.
          branch="mendloop/$(jq --raw-output '.evidence.patch_sha256[:12]' "$RUNNER_TEMP/record.json")"
          gh auth setup-git
          git ls-remote --exit-code origin "$branch" && exit 0
          mendloop apply "$JOB" --branch
          git push origin "mendloop/$JOB:refs/heads/$branch"
          gh pr create --head "$branch" --title "Fix the nightly build" --body-file "$RUNNER_TEMP/summary.md"

      # The plain cache action saves nothing when a job fails.
      - uses: actions/cache/save@v4
        if: ${{ !cancelled() }}
        with:
          path: ${{ runner.temp }}/mendloop
          key: mendloop-${{ github.run_id }}-${{ github.run_attempt }}
