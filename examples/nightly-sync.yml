# Each night: regenerate from the APIs' schemas, have an agent mend what broke, and open a pull request.
#
# Copy it to .github/workflows/. In the repository's settings:
#   - set the variable RETINUE_SOURCE to what `pip install` takes for Retinue, such as a git URL with a commit;
#   - set the variable RETINUE_MODEL, and the secret ANTHROPIC_API_KEY (or change that name below);
#   - allow GitHub Actions to create pull requests.
#
# The agent and the checks run in a job that can only read. The job that can write runs none of their code.
name: Nightly sync

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions: {}

concurrency: nightly-sync

jobs:
  sync:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    permissions:
      contents: read
    outputs:
      committed: ${{ steps.pack.outputs.committed }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"

      - name: Install Retinue
        env:
          RETINUE_SOURCE: ${{ vars.RETINUE_SOURCE }}
        run: |
          python -m venv "$RUNNER_TEMP/retinue"
          "$RUNNER_TEMP/retinue/bin/pip" install "${RETINUE_SOURCE:?Set this repository variable}"

      # Commands have no network in a sync, so install here whatever your [checks] need.
      - name: Install the project
        run: pip install mypy pytest pydantic httpx2

      - name: Sync
        env:
          RETINUE_TRUST: "1"
          RETINUE_MODEL: ${{ vars.RETINUE_MODEL }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        run: |
          # Ubuntu withholds the user namespaces in which Retinue confines commands.
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
          git config user.name "github-actions[bot]"
          git config user.email "41898282+github-actions[bot]@users.noreply.github.com"
          "$RUNNER_TEMP/retinue/bin/retinue" sync --fix coder --commit --report "$RUNNER_TEMP/sync/report.md" \
            --unattended --allow write --allow exec --max-cost 2 --max-seconds 1800

      - name: Show the report
        if: always()
        run: |
          if [ -f "$RUNNER_TEMP/sync/report.md" ]; then
            cat "$RUNNER_TEMP/sync/report.md" >> "$GITHUB_STEP_SUMMARY"
          fi

      - name: Pack the commit
        id: pack
        run: |
          if [ "$(git rev-parse HEAD)" != "$GITHUB_SHA" ]; then
            git bundle create "$RUNNER_TEMP/sync/commit.bundle" "$GITHUB_SHA..HEAD"
            echo "committed=true" >> "$GITHUB_OUTPUT"
          fi

      - uses: actions/upload-artifact@v4
        if: steps.pack.outputs.committed
        with:
          name: sync
          path: ${{ runner.temp }}/sync
          retention-days: 1

  propose:
    needs: sync
    if: needs.sync.outputs.committed
    runs-on: ubuntu-latest
    timeout-minutes: 5
    permissions:
      contents: write
      pull-requests: write
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v5
        with:
          name: sync
          path: ${{ runner.temp }}/sync

      # The branch is the workflow's own, and is replaced each night until its pull request is merged.
      - name: Open or update the pull request
        env:
          GH_TOKEN: ${{ github.token }}
          BRANCH: retinue/sync
        run: |
          git fetch "$RUNNER_TEMP/sync/commit.bundle" HEAD
          git push --force origin "FETCH_HEAD:refs/heads/$BRANCH"
          text=(--title "$(git log -1 --format=%s FETCH_HEAD)" --body-file "$RUNNER_TEMP/sync/report.md")
          number=$(gh pr list --head "$BRANCH" --json number,isCrossRepository \
            --jq 'map(select(.isCrossRepository | not))[0].number // empty')
          if [ -n "$number" ]; then
            gh pr edit "$number" "${text[@]}"
          else
            gh pr create --head "$BRANCH" --base "$GITHUB_REF_NAME" "${text[@]}"
          fi
