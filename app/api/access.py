"""The API key and the admin token."""

import hashlib
import hmac

from pydantic import SecretStr

from app.errors import AdminDisabledError, UnauthorizedError
from app.settings import Settings

PROBES = frozenset({"/healthz", "/readyz", "/v2/health/live", "/v2/health/ready"})
_PAGES = frozenset({"/", "/docs"})

_Headers = dict[bytes, bytes]


class Access:
    def __init__(self, settings: Settings) -> None:
        self._guarded = settings.api_key is not None
        self._admin = _digests(settings.admin_token)
        # There is one Authorization header, so the admin token must also pass for the key.
        self._users = _digests(settings.api_key) + self._admin

    def require_key(self, headers: _Headers, path: str) -> None:
        if not self._guarded or path in PROBES or path in _PAGES or path.startswith("/static/"):
            return
        if not _presents(headers, self._users):
            raise UnauthorizedError("Send the API key as `Authorization: Bearer KEY`.")

    def require_admin(self, headers: _Headers) -> None:
        if not self._admin:
            raise AdminDisabledError("This route is off until DIGITS_ADMIN_TOKEN is set.")
        if not _presents(headers, self._admin):
            raise UnauthorizedError("Send the admin token as `Authorization: Bearer TOKEN`.")


def _digests(secret: SecretStr | None) -> list[bytes]:
    return [] if secret is None else [_digest(secret.get_secret_value().encode())]


def _digest(secret: bytes) -> bytes:
    """Digests are of one length, so comparing them does not give away a secret's length either."""
    return hashlib.sha256(secret.strip()).digest()


def _presents(headers: _Headers, accepted: list[bytes]) -> bool:
    scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
    if scheme.lower() != b"bearer" or not token.strip():
        return False
    given = _digest(token)
    return any(hmac.compare_digest(given, digest) for digest in accepted)
