"""Every failure that a user can cause or mend.

A message says what was wrong and what to do. `code` is the stable name that programs match on.
`app.api.responses` turns these into HTTP answers, and `app.cli.main` into exit codes.
"""


class DigitsError(Exception):
    code = "internal_error"
    status = 500

    def body(self) -> dict[str, str]:
        """The error as JSON shows it, over HTTP and on the command line."""
        # A quoted file name may hold surrogates, which JSON cannot carry.
        return {"detail": str(self).encode(errors="replace").decode(), "code": self.code}


class MalformedRequestError(DigitsError):
    code = "malformed_request"
    status = 400


class EmptyImageError(MalformedRequestError):
    code = "empty_image"


class UnauthorizedError(DigitsError):
    code = "unauthorized"
    status = 401


class AdminDisabledError(DigitsError):
    code = "admin_disabled"
    status = 403


class ModelNotFoundError(DigitsError):
    code = "model_not_found"
    status = 404


class RouteNotFoundError(DigitsError):
    code = "not_found"
    status = 404


class MethodNotAllowedError(DigitsError):
    code = "method_not_allowed"
    status = 405


class UploadTimeoutError(DigitsError):
    code = "upload_timeout"
    status = 408


class TooLargeError(DigitsError):
    code = "too_large"
    status = 413


class UnsupportedImageError(DigitsError):
    code = "unsupported_image"
    status = 415


class DamagedImageError(UnsupportedImageError):
    code = "damaged_image"


class BadValueError(DigitsError):
    """A setting, recipe, flag or field is well formed but cannot be used."""

    code = "bad_value"
    status = 422


class NoDigitError(BadValueError):
    code = "no_digit"


class SeveralDigitsError(BadValueError):
    code = "several_digits"


class SeveralLinesError(BadValueError):
    code = "several_lines"


class DatasetError(BadValueError):
    code = "bad_dataset"


class BadModelError(BadValueError):
    """A stored version or a weight file is damaged, or disagrees with itself."""

    code = "bad_model"


class TrainingError(BadValueError):
    """Training diverged or stalled."""

    code = "training_failed"


class UnavailableError(DigitsError):
    """Nothing is wrong with the request: it is worth sending again."""

    code = "unavailable"
    status = 503


class OverloadedError(UnavailableError):
    code = "overloaded"


class NotReadyError(UnavailableError):
    code = "not_ready"


class EngineError(UnavailableError):
    """An engine cannot start here, disagrees with NumPy, or has lost its device."""

    code = "engine_failed"


class StoreError(UnavailableError):
    """The store's folder is missing, read-only, full or held by another writer."""

    code = "store_unavailable"
