"""Everything that decides a run's result, and the TOML files that say it."""

import contextlib
import difflib
import math
import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from app.errors import BadValueError
from app.network.parameters import Initialisation

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

_BUILT_IN = Path(__file__).with_name("recipes")

Count = Annotated[int, Field(gt=0, strict=True)]
Positive = Annotated[float, Field(gt=0, strict=True)]
Amount = Annotated[float, Field(ge=0, strict=True)]
Fraction = Annotated[float, Field(ge=0, lt=1, strict=True)]
Share = Annotated[float, Field(ge=0, le=1, strict=True)]


class _Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


_SHORT_NAMES = {"lr": "learning_rate", "wd": "weight_decay"}  # by its letters, lr is nearest l2


class Distortion(_Table):
    """Standard deviations of the changes made to each image, afresh every epoch."""

    shift: Amount = 0  # pixels
    rotation: Amount = 0  # degrees
    shear: Amount = 0  # pixels sideways per pixel of height
    width: Amount = 0  # as a share of the width
    height: Amount = 0
    elastic: Amount = 0  # pixels
    stroke: Amount = 0  # 1 adds or removes about a pixel of a stroke's width
    mirror: bool = False
    fade: Share = 0  # how much of all this has gone by the last step


class Recipe(_Table):
    hidden: tuple[Count, ...] = (512, 128)
    leaky_slope: Fraction = 0
    initialisation: Initialisation = "he"
    weight_scale: Positive = 1

    inputs: Literal["raw", "unit", "centred", "standardised", "whitened"] = "standardised"
    components: Count = 128
    whitening: Share = 0.5

    optimizer: Literal["sgd", "momentum", "rmsprop", "adam", "adamw"] = "adamw"
    learning_rate: Positive = 0.001
    momentum: Fraction = 0.9
    square_decay: Fraction = 0.999
    l2: Amount = 0
    weight_decay: Amount = 0
    label_smoothing: Fraction = 0

    schedule: Literal["constant", "step", "exponential", "cosine", "linear"] = "constant"
    warmup: Fraction = 0
    decay: Annotated[Share, Field(gt=0)] = 0.5
    decay_every: Count = 10
    decay_from: Count = 2
    rate_from_epoch: dict[Annotated[int, Field(gt=0)], Positive] = {}

    epochs: Count = 10
    batch_size: Count = 100
    min_batches: Count = 1
    seed: Annotated[int, Field(ge=0, strict=True)] = 0
    validation: Annotated[Fraction, Field(gt=0)] = 0.05
    keep: Literal["best", "last"] = "best"

    distortion: Distortion = Distortion()
    drawn_digits: Amount = 0  # added to an epoch, per training image
    non_digits: Amount = 0

    @model_validator(mode="after")
    def _names_its_optimizer_truly(self) -> "Recipe":
        if self.optimizer == "adam" and self.weight_decay:
            raise ValueError("adam takes l2; for weight_decay choose adamw, or set it to 0")
        return self

    def rate(self, epoch: int, progress: float) -> float:
        """The learning rate in an epoch, counted from 1, at `progress` (0..1) through the run."""
        if begun := [start for start in self.rate_from_epoch if start <= epoch]:
            return self.rate_from_epoch[max(begun)]
        if progress < self.warmup:
            return self.learning_rate * progress / self.warmup
        remaining = (1 - progress) / (1 - self.warmup)
        factor = {
            "constant": 1,
            "step": self.decay ** ((epoch - 1) // self.decay_every),
            "exponential": self.decay ** max(0, epoch + 1 - self.decay_from),
            "cosine": (1 - math.cos(math.pi * remaining)) / 2,
            "linear": remaining,
        }[self.schedule]
        return self.learning_rate * factor

    def changed(self, changes: Mapping[str, object]) -> "Recipe":
        """A copy with other values. A dot reaches into a table, as in `distortion.shift`."""
        fields = self.model_dump()
        for key, value in changes.items():
            table, _, inner = key.partition(".")
            if inner and isinstance(fields.get(table), dict):
                fields[table][inner] = value
            else:
                fields[key] = value
        return _validate(fields, "The recipe")


def recipe_names() -> list[str]:
    return sorted(path.stem for path in _BUILT_IN.glob("*.toml"))


def load_recipe(source: str | Path) -> Recipe:
    """Read a built-in recipe by its name, or a TOML file by its path."""
    path = _BUILT_IN / f"{source}.toml" if source in recipe_names() else Path(source)
    if not path.exists():
        raise BadValueError(
            f"There is no recipe {str(source)!r}. Name a TOML file, or one of: "
            f"{', '.join(recipe_names())}."
        )
    try:
        fields = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        raise BadValueError(f"The recipe {path} is not UTF-8 text. Save it as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise BadValueError(f"The recipe {path} is not valid TOML: {error}.") from error
    if not fields:
        raise BadValueError(f"The recipe {path} is empty. Give it a key, such as epochs = 10.")
    return _validate(fields, f"The recipe {path}")


def _validate(fields: Mapping[str, Any], subject: str) -> Recipe:
    try:
        return Recipe.model_validate(fields)
    except ValidationError as error:
        fault = error.errors()[0]
        key = ".".join(part for part in fault["loc"] if isinstance(part, str))
        reason = fault["msg"].removeprefix("Value error, ")
        if fault["type"] == "extra_forbidden":
            known = [*Recipe.model_fields, *(f"distortion.{k}" for k in Distortion.model_fields)]
            close = difflib.get_close_matches(_SHORT_NAMES.get(key, key), known, n=1, cutoff=0.5)
            hint = f"Did you mean {close[0]}?" if close else f"The keys are: {', '.join(known)}."
            raise BadValueError(f"{subject} has an unknown key {key!r}. {hint}") from error
        if not key:
            raise BadValueError(f"{subject} disagrees with itself: {reason}.") from error
        raise BadValueError(
            f"{subject} cannot have {fault['input']!r} for {key}. {reason}."
        ) from error


def parse_setting(text: str) -> tuple[str, object]:
    """Read `key=value` from a command line, where a word needs no quotes."""
    key, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise BadValueError(f"Expected KEY=VALUE, as in learning_rate=0.01, not {text!r}.")
    return key, parse_value(key, value)


def parse_value(key: str, text: str) -> object:
    if key == "hidden" and not text.startswith("["):  # 512,128 or 512-128
        text = f"[{re.sub(r'(?<=[0-9])[-x ](?=[0-9])', ',', text)}]"
    with contextlib.suppress(tomllib.TOMLDecodeError):
        return tomllib.loads(f"value = {text}")["value"]
    with contextlib.suppress(ValueError):
        return float(text)  # TOML has no ".5"
    return text
