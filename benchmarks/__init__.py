"""The scripts behind every figure in the docs. Run one with `scripts/bench NAME`."""

import os

# ONNX Runtime reports home unless this is set before it is imported. Child processes inherit it.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
