"""Every combination of a few settings, ranked on validation data."""

import itertools
import math
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from app.datasets.labelled import LabelledImages
from app.errors import BadValueError, TrainingError
from app.store.model import Model
from app.training.examples import split
from app.training.recipe import Recipe
from app.training.runs import fit, refuse_reshaping
from app.training.trainer import Epoch

MAX_TRIALS = 1_000


@dataclass(frozen=True)
class Trial:
    settings: dict[str, object]
    seconds: float
    history: tuple[Epoch, ...] = ()
    kept: Epoch | None = None  # None if the run failed
    failure: str | None = None


class Sweep:
    """Checks the whole grid at once, so that a bad value cannot end a sweep hours in."""

    def __init__(
        self, recipe: Recipe, grid: Mapping[str, Sequence[object]], start: Model | None = None
    ) -> None:
        count = math.prod(map(len, grid.values()))
        if not 0 < count <= MAX_TRIALS:
            raise BadValueError(f"The grid has {count:,} runs. Give it 1 to {MAX_TRIALS:,}.")
        if "validation" in grid:
            raise BadValueError("Runs are ranked on the same images, so validation cannot vary.")
        if start:
            refuse_reshaping(grid, start)
        self._recipe, self._start = recipe, start
        points = [dict(zip(grid, row, strict=True)) for row in itertools.product(*grid.values())]
        self._plan = [(settings, recipe.changed(settings)) for settings in points]

    def __len__(self) -> int:
        return len(self._plan)

    def run(self, dataset: LabelledImages) -> Iterator[Trial]:
        """Train each in turn. A run that diverges or stalls is a result like any other."""
        rows = split(dataset, self._recipe)  # the same for every run, even if the seed varies
        for settings, recipe in self._plan:
            started = time.perf_counter()
            try:
                run = fit(dataset, recipe, start=self._start, rows=rows)
            except TrainingError as error:
                yield Trial(settings, time.perf_counter() - started, failure=str(error))
            else:
                yield Trial(settings, time.perf_counter() - started, run.history, run.kept)


def ranked(trials: Iterable[Trial]) -> list[Trial]:
    """The best first, and the failures last."""
    return sorted(trials, key=lambda t: t.kept.merit if t.kept else (-1, 0), reverse=True)
