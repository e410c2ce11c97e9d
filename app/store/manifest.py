"""What a model says of itself in `manifest.json`."""

import math
from datetime import datetime, timezone
from typing import Literal

from pydantic import AwareDatetime, BaseModel, Field, JsonValue, PositiveInt, model_validator

FORMAT = 1


class Calibration(BaseModel, frozen=True):
    temperature: float = Field(1.0, gt=0, description="Already divided into the last layer.")
    uncertain_below: float = Field(0.9, ge=0, le=1, description="Less confidence is `uncertain`.")


class Manifest(BaseModel, frozen=True):
    """A model's arrays take raw 0..255 pixels: any scaling is folded into its first layer."""

    format: int = FORMAT
    created: AwareDatetime = Field(
        default_factory=lambda: datetime.now(timezone.utc).replace(microsecond=0)
    )
    layer_sizes: tuple[PositiveInt, ...] = Field(min_length=2)
    activation: Literal["relu", "leaky_relu"]
    leaky_slope: float = Field(ge=0, lt=1)
    input_shape: tuple[PositiveInt, ...] = Field(min_length=2, max_length=3)
    preprocessing: Literal["digit", "resize"]
    classes: tuple[str, ...] = Field(min_length=2)
    calibration: Calibration = Calibration()
    origin: dict[str, JsonValue] = Field({}, description="How it was trained or imported.")
    scores: dict[str, float] = Field({}, description="As measured when it was stored.")
    checksums: dict[str, str] = Field({}, description="SHA-256 of each array's file.")

    @model_validator(mode="after")
    def _agrees_with_itself(self) -> "Manifest":
        inputs, *_, outputs = self.layer_sizes
        if math.prod(self.input_shape) != inputs:
            raise ValueError(f"images of shape {self.input_shape} do not fit {inputs} inputs")
        if self.input_shape[2:] not in {(), (3,)}:
            raise ValueError(f"images of shape {self.input_shape} are neither grey nor RGB")
        if self.preprocessing == "digit" and self.input_shape != (28, 28):
            raise ValueError(f"a framed digit has shape (28, 28), not {self.input_shape}")
        if len(self.classes) != outputs:
            raise ValueError(f"{len(self.classes)} classes do not fit {outputs} outputs")
        if (self.activation == "leaky_relu") != (self.leaky_slope > 0):
            raise ValueError(f"{self.activation} cannot have a slope of {self.leaky_slope}")
        return self
