"""The HTTP transport: /v1, the Open Inference Protocol's REST form, and /openapi.json."""
