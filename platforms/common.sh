# What each check starts with. What they download stays in .platforms/, for the next time.
set -euo pipefail
cd "$(dirname "$0")/.."
root=$PWD
work=${COVEY_PLATFORMS:-$root/.platforms}
mkdir -p "$work"

need() {
    type "$1" >/dev/null 2>&1 || { echo "This check needs $1: $2" >&2; exit 2; }
}

# pip would choose dependencies for this machine, and cannot choose the lowest.
uv() {
    [ -x "$work/uv/bin/uv" ] || { python3 -m venv "$work/uv" && "$work/uv/bin/pip" install --quiet uv; }
    "$work/uv/bin/uv" --quiet "$@"
}

# foreign_python FOLDER CONDA_PLATFORM WHEEL_PLATFORM SITE_PACKAGES PACKAGE...
foreign_python() {
    need micromamba "see mamba.readthedocs.io"
    [ -d "$1/conda-meta" ] ||
        micromamba create --quiet --yes --prefix "$1" --platform "$2" --channel conda-forge python=3.11
    uv pip install --python-platform "$3" --python-version 3.11 --target "$1/$4" \
        --constraints constraints.txt --requirements pyproject.toml \
        hypothesis pytest pytest-timeout "${@:5}"
}
