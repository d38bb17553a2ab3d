#!/usr/bin/env bash
# What the tests of statistics and reports need: TensorFlow Data Validation, and a browser.
set -euo pipefail

# Newer releases of TFDV need a newer glibc than Debian 12 has.
[ -x .tools/tfdv/bin/python ] || .venv/bin/uv venv --quiet --python 3.11 .tools/tfdv
.venv/bin/uv pip install --quiet -p .tools/tfdv tensorflow-data-validation==1.16.1 dill "setuptools<80"

.venv/bin/uv pip install --quiet -p .venv playwright
if ! command -v chromium >/dev/null; then
    sudo=$([ "$(id -u)" = 0 ] || echo sudo)
    $sudo apt-get -o DPkg::Lock::Timeout=600 update -qq
    $sudo env DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=600 install -qq --no-install-recommends chromium fonts-liberation
fi
