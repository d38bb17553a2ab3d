# One image for Dataflow's workers and for the launcher of the Flex Template. See docs/production.md.
ARG PYTHON_VERSION=3.11
ARG BEAM_VERSION=2.78.0
# Pin this to one of Google's dated tags for a build that can be repeated.
ARG LAUNCHER_TAG=latest

FROM apache/beam_python${PYTHON_VERSION}_sdk:${BEAM_VERSION} AS beam
FROM gcr.io/dataflow-templates-base/python311-template-launcher-base:${LAUNCHER_TAG} AS launcher

# The full image has the compiler for the kernel.
FROM python:${PYTHON_VERSION}-bookworm AS build
ARG BEAM_VERSION
WORKDIR /source
COPY pyproject.toml setup.py README.md LICENSE ./
COPY beam_features beam_features
RUN pip wheel --no-cache-dir --wheel-dir /wheels ".[gcp,aws]" "apache-beam==${BEAM_VERSION}"

FROM python:${PYTHON_VERSION}-slim-bookworm
# The last command fails if the kernel was not built.
RUN --mount=from=build,source=/wheels,target=/wheels \
    pip install --no-cache-dir --no-index /wheels/*.whl \
    && pip check \
    && python -c "import beam_features._kernel.c.encode"
COPY --from=beam /opt/apache/beam /opt/apache/beam
COPY --from=launcher /opt/google/dataflow/python_template_launcher /opt/google/dataflow/python_template_launcher
COPY pipelines/flex_template/main.py /template/main.py
ENV FLEX_TEMPLATE_PYTHON_PY_FILE=/template/main.py
ENTRYPOINT ["/opt/apache/beam/boot"]
