#!/usr/bin/env bash
# Azure's emulator and client. Without npm, the tests that need them skip.
set -euo pipefail

.venv/bin/uv pip install --quiet -p .venv -r pyproject.toml --extra azure

if [ ! -x .tools/azurite/bin/azurite-blob ]; then
    if command -v npm >/dev/null; then
        npm install --global --prefix "$PWD/.tools/azurite" --silent --no-audit --no-fund --ignore-scripts azurite@3.35.0
    else
        echo "Azurite needs npm, which is not on PATH." >&2
    fi
fi
