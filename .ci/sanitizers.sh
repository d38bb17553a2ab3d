#!/usr/bin/env bash
# Runs the kernel's tests under AddressSanitizer and UBSan. Needs Linux and GCC.
set -euo pipefail
python=$PWD/.venv/bin/python
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

bash .ci/copy_with_kernel.sh "$scratch/copy" .abi3.so gcc -g -O1 -fsanitize=address,undefined -fno-sanitize-recover=all \
    -I"$("$python" -c 'import sysconfig; print(sysconfig.get_path("include"))')"
cp .ci/check_kernel.py "$scratch/copy"
ln -s "$PWD/../shared" "$scratch"
cd "$scratch/copy"

# The sanitizer sees only what comes from malloc. It must find C++'s `throw` before Arrow is loaded.
export PYTHONMALLOC=malloc ARROW_DEFAULT_MEMORY_POOL=system ASAN_OPTIONS=detect_leaks=0:malloc_context_size=0
libraries="$(gcc -print-file-name=libasan.so) $(gcc -print-file-name=libstdc++.so.6)"
LD_PRELOAD=$libraries "$python" check_kernel.py
# With --capture=sys, the report of a finding outlives the process.
LD_PRELOAD=$libraries "$python" -m pytest -q --capture=sys -m "not peers" \
    tests/kernel --ignore tests/kernel/test_whole_job.py
