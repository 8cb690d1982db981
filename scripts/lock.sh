#!/bin/sh
# Rewrites the lock files from pyproject.toml. Needs uv. Pass --upgrade to move the versions.
set -eu
cd "$(dirname "$0")/.."
compile() { uv pip compile --quiet --no-header --no-annotate --python-version 3.11 "$@"; }

compile --universal --all-extras pyproject.toml --output-file requirements.lock "$@"
compile --resolution lowest-direct --upgrade --extra tracing pyproject.toml --output-file minimum.lock

# The images hold only what serving needs: the first block of dependencies, and tracing.
serving() { sed -n '/# Serving/,/# Exporting/p; /^tracing/,/^]/p' pyproject.toml | sed -n 's/^ *"\(.*\)",$/\1/p'; }
for_image() { compile --python-platform x86_64-manylinux_2_36 --constraint requirements.lock - "$@"; }
runtime=$(sed -n 's/^onnxruntime==\([^ ]*\).*/\1/p' requirements.lock | tail -n 1)
serving | for_image --output-file deploy/cpu.lock
serving | sed "s/^onnxruntime.*/onnxruntime-gpu[cuda,cudnn]==$runtime/" | for_image --output-file deploy/gpu.lock
