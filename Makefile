# Each chore sets up what it needs. PYTHON may name any Python from 3.11 on.
PYTHON ?= python3
BIN := .venv/bin
UV := $(BIN)/uv
KERNEL := $(wildcard beam_features/_kernel/c/*.[ch])

# Without .pyc files, every process would compile Beam anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: help demo test test-lowest test-sanitized test-peers test-engines lint format docs packages platforms peers engines bench fuzz clean

help: ## List the chores
	@grep -E '^[a-z-]+:.*## ' Makefile | sed -E 's/:.*## /\t/' | expand -t 16

demo: .venv/installed ## Turn the penguins CSV into a data set, and show a few records
	$(BIN)/beam-features run pipelines/penguins.yaml --overwrite
	$(BIN)/beam-features cat out/penguins --limit 3

test: .venv/installed-test ## Run the tests that need no other system
	$(BIN)/pytest -q -n auto --dist worksteal -m "not peers and not engines"

test-lowest: .venv/installed ## Run the same tests with each dependency at its lowest allowed version
	bash .ci/lowest.sh -n auto --dist worksteal

test-sanitized: .venv/installed-test ## Run the kernel's tests under AddressSanitizer and UBSan
	bash .ci/sanitizers.sh

test-peers: peers ## Run the tests against TensorFlow, MXNet, PyTorch, object stores and a browser
	$(BIN)/pytest -q -n auto --dist loadfile -m peers

test-engines: engines ## Run the tests on Prism, Flink, Spark and Kafka, and against Featran and the JVM's readers
	bash .ci/peers/s3.sh
	$(BIN)/pytest -q -m engines tests/engines

lint: .venv/installed-lint ## Check style, types and the import rule
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/installed-lint ## Format the code
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

docs: .venv/installed ## Regenerate the transformer reference and the job file's schema
	$(BIN)/python docs/make_reference.py
	$(BIN)/python -m beam_features.job.schema > docs/job.schema.json

packages: .venv/installed ## Check that a manylinux wheel, an sdist and a git URL each install, with the kernel, and run the demo job
	bash .ci/packages.sh

platforms: .venv/installed ## Check the other platforms: their wheels, the workflow, and the kernel, which runs on emulated arm64
	bash .ci/platforms.sh

peers: .venv/installed-test ## Install the systems that test-peers needs (several GB)
	set -e; for script in .ci/peers/*.sh; do bash $$script; done

engines: .venv/installed-test ## Install the engines that test-engines needs (it needs Java, Maven and Go)
	engines/engine install
	$(UV) pip install -q -p .venv -r pyproject.toml --extra onnx confluent-kafka

bench: engines ## Measure beside plain Beam, tf.Transform, TensorFlow and scikit-learn, and on the engines (about an hour)
	bash .ci/peers/frameworks.sh
	bash .ci/peers/tables.sh
	$(UV) venv -q --allow-existing -p .venv .tools/streaming
	$(UV) pip install -q -p .tools/streaming mosaicml-streaming==0.13.0 torch==2.13.0
	bash .ci/peers/s3.sh
	$(UV) venv -q --allow-existing -p .venv .tools/frames
	$(UV) pip install -q -p .tools/frames polars==2.2.0 duckdb==2.0.1
	$(BIN)/python benchmarks/run.py $(BENCH)

fuzz: .venv/installed ## Fuzz the parsers and readers under AddressSanitizer, for SECONDS each
	fuzz/run $(or $(SECONDS),600)

clean: ## Delete environments, builds and outputs
	rm -rf .venv .tools build dist out *.egg-info beam_features/_kernel/c/*.so

$(UV):
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: make PYTHON=...")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -q uv

.venv/installed: pyproject.toml setup.py $(KERNEL) | $(UV)
	$(UV) pip install -q -p .venv --reinstall-package beam-features -e .
	@touch $@

.venv/installed-%: .venv/installed
	$(UV) pip install -q -p .venv -r pyproject.toml --extra $*
	@touch $@
