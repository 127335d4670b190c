#!/usr/bin/env bash
# Fails when the study reads more slowly than in a pinned baseline, as after an MDSplus upgrade.
#
#   nightly-gate.sh pin   [PYTEST OPTION...]    once, on the version that you trust
#   nightly-gate.sh check [PYTEST OPTION...]    every night, with the same options
#
# GATE_DIR holds the baseline and each night's figures. GATE_LIMIT is how much longer a read may
# take. PYTHON is the interpreter that has mdsbench.
set -euo pipefail

folder=${GATE_DIR:-mdsbench-gate}
baseline=$folder/baseline.json
action=${1:-}

study() {
    mkdir -p "$folder"
    # The engine is named, so that a missing MDSplus is an error and not a run of the builtin one.
    "${PYTHON:-python3}" -m pytest --pyargs mdsbench.suite -ra --mdsbench-engine=mdsplus "$@"
}

case $action in
pin)
    if [[ -e $baseline ]]; then
        echo "$baseline is already pinned. Move it away to pin another" >&2
        exit 2
    fi
    # pytest-benchmark also saves a run in which tests failed, and that must not be pinned.
    study --benchmark-json="$folder/candidate.json" "${@:2}"
    mv "$folder/candidate.json" "$baseline"
    ;;
check)
    if [[ ! -f $baseline ]]; then
        echo "There is no $baseline. Run '$0 pin' first" >&2
        exit 2
    fi
    study --benchmark-json="$folder/$(date +%Y%m%d-%H%M%S).json" \
        --benchmark-compare="$baseline" --benchmark-compare-fail="median:${GATE_LIMIT:-10%}" "${@:2}"
    ;;
*)
    echo "Usage: $0 pin|check [PYTEST OPTION...]" >&2
    exit 2
    ;;
esac
