"""Everything that can be configured, from flags and DIGITS_* variables."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    Field,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    ValidationError,
    field_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from app.errors import BadValueError

EngineName = Literal["auto", "numpy", "mlu", "cuda", "pycnnl"]

MIB = 2**20


class Settings(BaseSettings):
    # Compose passes an unset variable as an empty one, which must not become an empty password.
    model_config = SettingsConfigDict(env_prefix="DIGITS_", env_ignore_empty=True, frozen=True)

    store: Path | None = None
    model: str | None = None
    engine: EngineName = "auto"

    host: str = "127.0.0.1"
    port: int = Field(default=8000, ge=0, le=65535)
    workers: int = Field(default=1, ge=0)  # 0 is one for each usable core
    root_path: str = ""
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    metrics_dir: Path | None = None  # where several workers pool their metrics

    api_key: SecretStr | None = None
    admin_token: SecretStr | None = None
    cors_origins: Annotated[tuple[str, ...], NoDecode] = ()

    max_body_bytes: PositiveInt = 32 * MIB
    max_pixels: PositiveInt = 120_000_000
    max_batch_files: PositiveInt = 1_000
    max_batch_images: PositiveInt = 40_000
    max_dataset_bytes: PositiveInt = 256 * MIB

    max_requests: PositiveInt = 1_024
    max_buffered_bytes: PositiveInt = 256 * MIB
    max_decoding_bytes: PositiveInt = 1_024 * MIB
    max_waiting_jobs: PositiveInt = 64
    max_leaked_bytes: PositiveInt = 1_024 * MIB  # by a pycnnl worker, before it is replaced
    upload_timeout: PositiveFloat = 20
    queue_timeout: PositiveFloat = 30

    @field_validator("cors_origins", mode="before")
    @classmethod
    def _split_origins(cls, value: object) -> object:
        if isinstance(value, str):
            return [origin.rstrip("/") for origin in value.replace(",", " ").split()]
        return value

    @field_validator("root_path")
    @classmethod
    def _normalise_root_path(cls, value: str) -> str:
        return f"/{value.strip('/')}".rstrip("/")


def load_settings(**flags: Any) -> Settings:
    """Flags that were given win over variables, and variables over defaults."""
    try:
        return Settings(**{name: value for name, value in flags.items() if value is not None})
    except ValidationError as error:
        fault = error.errors()[0]
        name = str(fault["loc"][0])
        raise BadValueError(
            f"The setting {name} (DIGITS_{name.upper()}) cannot be {fault['input']!r}. "
            f"{fault['msg']}."
        ) from error
