# The steps of the GitHub Action. Its inputs arrive as variables, so that none is read as code.
set -euo pipefail

fail() {
    echo "::error::$1"
    exit 2
}

case $COMMAND in
check) words=(generate --check) ;;
sync) words=(sync --markdown --unattended --allow exec) ;;
diff)
    [ "$SCHEMA" ] && [ "$BASE" ] || fail "\`diff\` needs the input \`schema\`, and outside a pull request \`base\`."
    if ! commit=$(git rev-parse --quiet --verify --end-of-options "$BASE^{commit}"); then
        git fetch --quiet --depth=1 --end-of-options origin "$BASE"
        commit=$(git rev-parse FETCH_HEAD)
    fi
    words=(diff "$commit:./$SCHEMA" "./$SCHEMA" --markdown --fail-on breaking)
    ;;
*) fail "The input \`command\` must be check, diff or sync." ;;
esac

if ! command -v retinue >/dev/null; then
    python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null ||
        fail "Retinue is not installed, and needs Python 3.11 or newer. Add actions/setup-python before this step."
    home=$RUNNER_TEMP/retinue
    if [ ! -x "$home/bin/retinue" ]; then
        python3 -m venv "$home"
        "$home/bin/pip" install --quiet --disable-pip-version-check "$GITHUB_ACTION_PATH"
    fi
    retinue() { "$home/bin/retinue" "$@"; }
fi

read -r -d '' -a more <<<"$ARGUMENTS" || true
retinue "${words[@]}" ${more[@]+"${more[@]}"} | tee -a "$GITHUB_STEP_SUMMARY"
