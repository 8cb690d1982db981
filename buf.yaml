version: v2
modules:
  - path: proto
lint:
  use:
    - STANDARD
    - COMMENTS
  ignore:
    # The Open Inference Protocol's names are not ours to choose.
    - proto/inference
