#!/usr/bin/env bash
# Runs the quick tests with each direct dependency, and scikit-learn, at the lowest version that we allow.
# The tests' own tools are the newest. Any arguments go to pytest.
set -euo pipefail
uv=.venv/bin/uv
lowest=.tools/lowest

"$uv" venv -q --allow-existing -p .venv/bin/python $lowest
"$uv" pip compile -q -p $lowest pyproject.toml --extra sklearn --resolution lowest-direct --only-binary :all: >$lowest/pins.txt
"$uv" pip install -q -p $lowest -c $lowest/pins.txt -e '.[test]'
$lowest/bin/pytest -q -m "not peers and not engines" "$@"
