#!/usr/bin/env bash
# Copies the package and its tests, and builds the kernel there, so that the ordinary build is left alone.
# Usage: copy_with_kernel.sh FOLDER SUFFIX COMPILER [FLAG...]
set -euo pipefail
folder=$1
suffix=$2
shift 2

mkdir -p "$folder"
tar -c --exclude='*.so' --exclude=__pycache__ beam_features fuzz tests pyproject.toml | tar -x -C "$folder"
for source in "$folder"/beam_features/_kernel/c/*.c; do
    "$@" "$source" -shared -fPIC -DPy_LIMITED_API=0x030B0000 -o "${source%.c}$suffix"
done
