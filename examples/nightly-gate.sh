#!/usr/bin/env bash
# Fails when your signals read more slowly than on earlier nights, as after an MDSplus upgrade.
#
#   nightly-gate.sh pin --mdsbench-server=mds1 --mdsbench-signals=/etc/mdsplus/signals.csv
#
#   nightly-gate.sh pin    [PYTEST OPTION...]    first, on the version that you trust
#   nightly-gate.sh check  [PYTEST OPTION...]    every night
#   nightly-gate.sh accept [PYTEST OPTION...]    to pin again, when a slowdown is there to stay
#
# With no options, pin runs the study. Those of check and accept are added to the pinned ones.
# GATE_DIR holds every night. GATE_LIMIT is how much slower a case may be. GATE_RUNS is how many
# runs are pinned. PYTHON is the interpreter that has mdsbench.
set -euo pipefail

folder=${GATE_DIR:-mdsbench-gate}
[[ $folder == /* ]] || folder=$PWD/$folder
nights=$folder/nights
pinned=$folder/pinned-at
python=${PYTHON:-python3}
[[ $python != */* || $python == /* ]] || python=$PWD/$python
self=$(cd "$(dirname "$0")" && pwd)/$(basename "$0")
export COLUMNS=${COLUMNS:-120} # cron has no terminal, and 80 columns would break the cases' names.

action=${1:-}
options=("${@:2}")
if [[ $action != pin && -f $folder/options ]]; then
    kept=()
    # cron starts in another folder, so the one in which the options' paths hold is kept too.
    {
        IFS= read -rd '' start
        while IFS= read -rd '' each; do kept+=("$each"); done
    } <"$folder/options"
    options=(${kept[@]+"${kept[@]}"} "${@:2}")
    cd "$start"
fi

# It works from any folder, and with cron's bare environment.
command_for() {
    [[ -z ${MDSPLUS_DIR:-} ]] || printf 'MDSPLUS_DIR=%q ' "$MDSPLUS_DIR"
    printf 'GATE_DIR=%q PYTHON=%q %q %s' "$folder" "$(command -v "$python")" "$self" "$1"
}

suite() {
    # The engine is named, so that a missing MDSplus is an error and not a run of the builtin one.
    "$python" -m pytest --pyargs mdsbench.suite -p no:cacheprovider --benchmark-quiet \
        --mdsbench-engine=mdsplus --mdsbench-output="$nights" "$@" ${options[@]+"${options[@]}"}
}

# Several runs show how much runs differ when nothing has changed. All read what the first picked.
pin() {
    local began run status
    began=$(date -u +%Y-%m-%dT%H:%M:%S)
    for ((run = 0; run < ${GATE_RUNS:-5}; run++)); do
        suite -ra || {
            status=$?
            ((status != 4)) || echo "The options are pytest's, such as --mdsbench-server=HOST" >&2
            echo "Nothing was pinned, since a run failed" >&2
            exit $status
        }
    done
    # An option may hold a command, and that a password.
    (umask 077 && printf '%s\0' "$PWD" ${options[@]+"${options[@]}"} >"$folder/options")
    echo "$began" >"$pinned"
    echo "Pinned. Run this every night: $(command_for check)"
}

check() {
    local gate status=0
    if [[ -f $pinned ]]; then
        gate=(--mdsbench-gate="$nights" --mdsbench-since="$(<"$pinned")")
    elif [[ -f $folder/baseline.json ]]; then # mdsbench 0.1.0's recipe pinned this.
        gate=(--mdsbench-gate="$folder/baseline.json")
    else
        echo "Nothing is pinned in $folder. Run '$0 pin' first" >&2
        exit 2
    fi
    rm -f "$folder/junit.xml" # Last night's must not pass for tonight's.
    suite "${gate[@]}" --mdsbench-threshold="${GATE_LIMIT:-5%}" --junitxml="$folder/junit.xml" \
        2>&1 | tee "$folder/check.log" || status=$?
    # Whatever becomes of the history, the exit status and the last line are the gate's.
    if "$python" -m mdsbench history "$nights" --format html >"$folder/history.new"; then
        mv "$folder/history.new" "$folder/history.html"
    else
        rm -f "$folder/history.new"
    fi
    if grep -q '^  remedy: ' "$folder/check.log"; then # Only a case that is too slow has this line.
        "$python" -m mdsbench history "$nights" || true
        printf '\nTo live with a slowdown: %s\n' "$(command_for accept)"
    fi
    if ((status)); then
        grep -m1 '^The gate fails: ' "$folder/check.log" ||
            echo "The gate fails: pytest ended with status $status. See $folder/check.log"
    else
        grep -m1 '^The gate passes: ' "$folder/check.log" || true
    fi
    exit $status
}

case $action in
pin)
    if [[ -e $pinned ]]; then
        echo "$folder is already pinned. Run '$0 accept' to pin it again" >&2
        exit 2
    fi
    pin
    ;;
accept) pin ;;
check) check ;;
*)
    echo "Usage: $0 pin|check|accept [PYTEST OPTION...]" >&2
    exit 2
    ;;
esac
