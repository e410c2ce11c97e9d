"""Importing this registers a simulated `mlu` device, as Cambricon's package does a real one."""

import os

from simulated_torch import Backend

_backend = Backend("mlu", "MLUGraph")
_backend.install(setattr)
_backend.card.record("may_fall_back", int(os.environ.get("ENABLE_FALLBACK_TO_CPU") != "0"))
