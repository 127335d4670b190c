# Sourced by the other scripts: makes .venv in the checkout and installs mdsbench into it.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=$root/.venv

# MDSplus up to 7.145.2 was written for numpy 1, which has no build for Python 3.13 or later.
numpy_for_mdsplus() {
    local package
    for package in "${MDSPLUS_DIR:-/nowhere}"/{python/MDSplus,mdsobjects/python}; do
        if grep -qs '^from numpy import .*string_' "$package/version.py"; then
            echo 'numpy<2; python_version<"3.13"'
            return
        fi
    done
    echo numpy
}

# install NAME [EXTRAS]: installs again only when something that pip reads has changed.
install() {
    local stamp=$venv/.installed-$1 numpy wanted
    numpy=$(numpy_for_mdsplus)
    wanted="$(cat "$root/pyproject.toml" "$root/setup.py" "$root"/mdsbench/{*,*/*}/*.c | cksum) $numpy"
    [ "$(cat "$stamp" 2>/dev/null)" = "$wanted $root" ] && return
    if [ ! -x "$venv/bin/pip" ]; then
        "${PYTHON:-python3}" -c 'import sys; sys.exit(sys.version_info < (3, 11))' &&
            "${PYTHON:-python3}" -m venv --clear "$venv" || {
            echo "mdsbench needs Python 3.11 or later with venv (Debian: python3-venv)." \
                "Name one as PYTHON=/path/to/python" >&2
            exit 2
        }
    fi
    echo "Installing mdsbench into $venv" >&2
    "$venv/bin/pip" install --quiet --editable "$root${2:-}" "$numpy" >&2
    # Without the codec, try again next time: a compiler may have arrived.
    if compgen -G "$root/mdsbench/builtin/_delta*.so" >/dev/null; then
        echo "$wanted $root" >"$stamp"
    fi
}
