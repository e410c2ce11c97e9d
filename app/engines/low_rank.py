"""Two thin matrices in place of one wide one, where they are the same to float32's precision.

A first layer that was trained on a few principal components of the pixels has only that rank.
Multiplying by its two factors in turn halves the work of the whole shipped network.
"""

import numpy as np

from app.arrays import Floats

_MOST_RANK = 192  # bounds the search, which every model pays for when it loads
_ROUNDING = 4 * float(np.finfo(np.float32).eps)  # relative to the matrix as a whole


def factorise(weights: Floats) -> tuple[Floats, Floats] | None:
    """Factors [in, rank] and [rank, out] of weights [in, out], if they save a third of the work."""
    inputs, outputs = weights.shape
    limit = min(_MOST_RANK, 2 * inputs * outputs // (3 * (inputs + outputs)))
    exact = weights.astype(np.float64)
    # Random mixtures of the columns span them all, once there are more mixtures than the rank.
    mixtures = exact @ np.random.default_rng(0).standard_normal((outputs, limit + 1))
    directions, strengths, _ = np.linalg.svd(mixtures, full_matrices=False)
    rank = np.count_nonzero(strengths > _ROUNDING * np.linalg.norm(strengths))
    if not 0 < rank <= limit:
        return None
    basis = directions[:, :rank]
    coefficients = basis.T @ exact
    if np.linalg.norm(basis @ coefficients - exact) > 4 * _ROUNDING * np.linalg.norm(exact):
        return None
    return np.ascontiguousarray(basis, np.float32), coefficients.astype(np.float32)
