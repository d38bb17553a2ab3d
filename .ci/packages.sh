#!/usr/bin/env bash
# Installs the last commit as a manylinux wheel, as an sdist and from a git URL, and runs the demo job outside the checkout.
set -euo pipefail
project=$PWD
uv=$project/.venv/bin/uv
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

git clone -q "$project" "$scratch/source"
"$uv" build -q -p "$project/.venv" -o "$scratch/dist" "$scratch/source"
"$uv" venv -q -p "$project/.venv/bin/python" "$scratch/audit"
"$uv" pip install -q -p "$scratch/audit" abi3audit auditwheel patchelf
PATH=$scratch/audit/bin:$PATH auditwheel repair --plat "manylinux_2_28_$(uname -m)" -w "$scratch/manylinux" "$scratch"/dist/*.whl
"$scratch/audit/bin/abi3audit" --strict "$scratch"/manylinux/*.whl
"$uv" venv -q -p "$project/.venv/bin/python" "$scratch/venv"
mkdir "$scratch/work"
cp -r pipelines "$scratch/work"
cd "$scratch/work"
bin=$scratch/venv/bin

for package in "$scratch"/manylinux/*-abi3-*manylinux*.whl "$scratch"/dist/*.tar.gz "git+file://$scratch/source"; do
    echo "Installing ${package##*/}"
    "$uv" pip uninstall -q -p "$scratch/venv" beam-features
    "$uv" pip install -q -p "$scratch/venv" "$package"
    "$bin/python" "$project/.ci/check_kernel.py"
    test -f "$scratch"/venv/lib/python*/site-packages/beam_features/py.typed
    rm -rf out
    "$bin/beam-features" run pipelines/penguins.yaml
    test "$("$bin/beam-features" cat out/penguins | wc -l)" -eq 344
done
