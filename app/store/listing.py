"""A store's contents, as `GET /models` and `digits models` give them."""

from pydantic import BaseModel, Field

from app.errors import BadModelError, ModelNotFoundError
from app.store.manifest import Manifest
from app.store.versions import SHIPPED_VERSION, Store


class StoredModel(Manifest, frozen=True):
    version: str
    active: bool
    shipped: bool


class DamagedModel(BaseModel):
    version: str
    detail: str


class Listing(BaseModel):
    active: str
    engine: str | None = Field(description="The one in use. Null on the command line.")
    models: list[StoredModel]
    damaged: list[DamagedModel] = Field(description="Versions whose manifest cannot be read.")


def describe_version(store: Store, version: str, *, active: str) -> StoredModel:
    return StoredModel(
        version=version,
        active=version == active,
        shipped=version == SHIPPED_VERSION,
        **dict(store.manifest(version)),
    )


def list_versions(store: Store, *, active: str, engine: str | None = None) -> Listing:
    listing = Listing(active=active, engine=engine, models=[], damaged=[])
    for version in store.versions():
        try:
            listing.models.append(describe_version(store, version, active=active))
        except BadModelError as error:
            listing.damaged.append(DamagedModel(version=version, detail=str(error)))
        except ModelNotFoundError:
            continue  # removed just now
    return listing
