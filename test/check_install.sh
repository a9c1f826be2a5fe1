#!/usr/bin/env bash
# Usage: check_install.sh PYTHON [INSTALLER:SOURCE ...], such as pip:wheel or uv:git.
# Installs the last commit into new environments, and runs the demo and the README's example there.
set -euo pipefail
python=$1
shift
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

git clone --quiet "$root" clone
"$python" -m venv tools
tools/bin/pip install --quiet uv
sed -n '/^```python/,/^```/{/^```/!p}' clone/README.md >readme.py

for way in ${@:-pip:wheel uv:wheel pip:sdist uv:sdist pip:git uv:git}; do
  case $way in
    *:git) source="git+file://$work/clone" ;;
    *) folder=${way#*:}
       [ -d "$folder" ] || tools/bin/uv build --quiet --python "$python" "--$folder" -o "$folder" clone
       source=$(echo "$folder"/castir-*) ;;
  esac
  "$python" -m venv --clear env
  case $way in
    pip:*) env/bin/pip install --quiet "$source" ;;
    uv:*) tools/bin/uv pip install --quiet --python env "$source" ;;
  esac
  if env/bin/pip list | grep -E 'nanobind|scikit.build|xtc-(mlir-dev|mlir-tools|llvm-dev)'; then
    echo "$way left a build-time package behind" >&2
    exit 1
  fi
  env/bin/python clone/examples/demo.py >/dev/null
  env/bin/python readme.py >/dev/null
  echo '' | env/bin/castir-opt >/dev/null
  echo "$way: fine"
done
