#!/usr/bin/env bash
# Airflow, for the recipe in docs/scheduling.md. It pins many packages, so it has an environment of its own.
set -euo pipefail

[ -x .tools/airflow/bin/python ] || .venv/bin/uv venv --quiet --python .venv/bin/python .tools/airflow
.venv/bin/uv pip install --quiet --compile-bytecode -p .tools/airflow apache-airflow==3.3.2
