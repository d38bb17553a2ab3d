#!/usr/bin/env bash
# TensorFlow, ONNX and PyTorch beside the package; tf.Transform and MXNet, whose pins clash with ours, apart from it.
set -euo pipefail
uv=.venv/bin/uv

environment() {
    local folder=.tools/$1
    shift
    [ -x "$folder/bin/python" ] || "$uv" venv -q -p 3.11 --no-python-downloads "$folder"
    "$uv" pip install -q -p "$folder" "$@"
}

"$uv" pip install -q -p .venv -r pyproject.toml --extra tensorflow --extra onnx onnxruntime onnxscript skl2onnx
# pip, unlike uv, honours a locally configured CPU build, which saves several GB.
.venv/bin/python -c "import importlib.util as u, sys; sys.exit(not u.find_spec('torch'))" ||
    .venv/bin/python -m pip install -q --no-compile torch==2.13.0
# Its requirement of torch is met above, and uv would fetch another build.
"$uv" pip install -q -p .venv --no-deps torchdata==0.11.0
environment tft tensorflow-transform==1.21.0 crc32c
environment mxnet mxnet==1.9.1 numpy==1.23.5
if ! { ldconfig -p | grep libgomp >/dev/null && ldconfig -p | grep libquadmath >/dev/null; }; then
    apt-get update -q && apt-get install -qy libgomp1 libquadmath0
fi
