#!/bin/sh
# Rebuilds the two bundled models.
set -eu
cd "$(dirname "$0")/.."
./run export fashion-mnist --pictures --mirror -o service/limner/models/fashion.onnx
./run export fashion-mnist --pictures --preset classic --limit 20000 -o service/limner/models/fashion-classic.onnx
