#!/usr/bin/env bash
# What Linux on x86-64 can check of the other platforms. Needs micromamba and Debian's apt-get.
set -euo pipefail
uv=$PWD/.venv/bin/uv
tools=$PWD/.tools/platforms
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

from_conda() {
    [ -d "$tools/$1/conda-meta" ] || micromamba create --yes --quiet -p "$tools/$1" -c conda-forge "${@:2}" >/dev/null
}

install_tools() {
    "$uv" venv -q --allow-existing -p .venv/bin/python "$tools/venv"
    "$uv" pip install -q -p "$tools/venv" cibuildwheel ziglang
    from_conda actionlint actionlint
    for platform in linux-aarch64 osx-arm64 win-64; do # For their headers, and the first to be run.
        from_conda $platform --platform $platform python=3.11
    done
    if ! command -v qemu-aarch64 >/dev/null || [ ! -e /usr/aarch64-linux-gnu/lib/libstdc++.so.6 ]; then
        apt-get update -q && apt-get install -qy --no-install-recommends qemu-user libstdc++6-arm64-cross
    fi
    "$uv" pip install -q -p .venv --python-platform aarch64-manylinux_2_28 --python-version 3.11 --only-binary :all: \
        --target "$tools/arm64-packages" --compile-bytecode --excludes <(echo apache-beam) -r pyproject.toml hypothesis pytest
}

resolve_to_wheels() {
    for platform in x86_64-manylinux_2_28 aarch64-manylinux_2_28 aarch64-apple-darwin x86_64-pc-windows-msvc; do
        for version in $(grep -oP 'Python :: \K3\.\d+' pyproject.toml); do
            "$uv" pip compile -q -p .venv pyproject.toml --python-platform $platform --python-version "$version" \
                --only-binary :all: >/dev/null
        done
        echo "Every dependency has a wheel for $platform."
    done
}

check_workflow() {
    "$tools/actionlint/bin/actionlint" .github/workflows/*.yml
    for platform in linux macos windows; do
        "$tools/venv/bin/cibuildwheel" --platform $platform --print-build-identifiers
    done
}

cross_compile() {
    bash .ci/copy_with_kernel.sh "$scratch/$1" "$2" "$tools"/venv/lib/python*/site-packages/ziglang/zig cc \
        -target "$1" -O2 -g0 -Wall -Werror "${@:3}"
    echo "The kernel compiles for $1."
}

# The kernel is built for the oldest arm64, so it has to find the CRC instructions at run time.
test_on_arm64() {
    local python=(qemu-aarch64 -cpu cortex-a72 -L /usr/aarch64-linux-gnu "$tools/linux-aarch64/bin/python3.11")
    cp .ci/check_kernel.py "$1"
    ln -s "$PWD/../shared" "$scratch"
    .venv/bin/python -m compileall -q "$1/beam_features"
    cd "$1"
    export PYTHONPATH=$tools/arm64-packages
    "${python[@]}" check_kernel.py
    "${python[@]}" -m pytest -q --assert=plain -m "not peers" tests/kernel --ignore tests/kernel/test_whole_job.py
}

install_tools
resolve_to_wheels
check_workflow
cross_compile x86_64-linux-gnu.2.28 .abi3.so -I"$(.venv/bin/python -c 'import sysconfig; print(sysconfig.get_path("include"))')"
cross_compile aarch64-linux-gnu.2.28 .abi3.so -I"$tools/linux-aarch64/include/python3.11"
cross_compile aarch64-macos.11.0 .abi3.so -I"$tools/osx-arm64/include/python3.11" -undefined dynamic_lookup
# Not linked, since zig would first take minutes to build a C library. Microsoft's compiler needs strict C.
cross_compile x86_64-windows-gnu .obj -c -std=c11 -pedantic -Wvla -isystem "$tools/win-64/include"
test_on_arm64 "$scratch/aarch64-linux-gnu.2.28"
