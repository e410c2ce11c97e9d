"""What was measured, what it comes to against each goal, and its tables."""

from collections.abc import Iterator, Sequence
from statistics import median
from typing import NamedTuple

from pydantic import BaseModel

from benchmarks.serving.contenders import PRODUCT
from benchmarks.serving.load import Turn
from benchmarks.serving.rows import BEST_PEER, ROWS, Goal, Metric
from benchmarks.tables import figure, table

UNITS: dict[Metric, str] = {"rate": "requests/s", "median_ms": "ms median", "p99_ms": "ms p99"}


class Runner(BaseModel):
    """One entry's part in one row: a turn for each round, or the reason why it has none."""

    label: str
    settings: str = ""
    turns: list[Turn] = []
    failure: str | None = None

    def median(self, metric: Metric) -> float:
        return float(median(getattr(turn, metric) for turn in self.turns))

    def total(self, count: str) -> float:
        return float(sum(getattr(turn, count) for turn in self.turns))

    def is_sound(self, may_misread: float) -> bool:
        checked = self.total("checked")
        right = checked > 0 and self.total("wrong") <= may_misread * checked
        return right and not self.total("failed")


class Results(BaseModel):
    method: str
    machine: str
    versions: dict[str, str] = {}
    absent: dict[str, str] = {}  # peers that could not be installed, and why
    rows: dict[str, list[Runner]] = {}


class Comparison(NamedTuple):
    goal: Goal
    ours: Runner
    theirs: Runner
    sound: bool

    @property
    def ratios(self) -> list[float]:
        """Round by round, how many times better the product was."""
        metric = self.goal.metric
        pairs = zip(self.ours.turns, self.theirs.turns, strict=True)
        ratios = [getattr(ours, metric) / getattr(theirs, metric) for ours, theirs in pairs]
        return ratios if metric == "rate" else [1 / ratio for ratio in ratios]

    @property
    def ratio(self) -> float:
        return median(self.ratios)

    @property
    def verdict(self) -> str:
        if not self.sound:
            return "void: wrong or failed answers"
        if self.goal.ratio is None:
            return ""
        return "met" if self.ratio >= self.goal.ratio else "missed"


def compare(key: str, runners: Sequence[Runner], goal: Goal) -> Comparison | None:
    """None unless both sides ran. The best peer is the one that leaves the smallest ratio."""
    finished = {runner.label: runner for runner in runners if runner.turns}
    if (ours := finished.pop(PRODUCT.name, None)) is None:
        return None
    slack = ROWS[key].may_misread
    comparisons = [
        Comparison(goal, ours, theirs, ours.is_sound(slack) and theirs.is_sound(slack))
        for theirs in finished.values()
        if goal.rival in (theirs.label, BEST_PEER)
    ]
    return min(comparisons, key=lambda comparison: comparison.ratio, default=None)


def goals_table(results: Results) -> str:
    def lines() -> Iterator[list[str]]:
        for key, runners in results.rows.items():
            for goal in ROWS[key].goals:
                target = f"{goal.ratio:g}x" if goal.ratio else ""
                if (found := compare(key, runners, goal)) is None:
                    yield [ROWS[key].title, "", goal.rival, "", "", target, "not run"]
                    continue
                yield [
                    ROWS[key].title,
                    f"{figure(found.ours.median(goal.metric))} {UNITS[goal.metric]}",
                    found.theirs.label,
                    figure(found.theirs.median(goal.metric)),
                    f"{found.ratio:.2f}x ({min(found.ratios):.2f} to {max(found.ratios):.2f})",
                    target,
                    found.verdict,
                ]

    heads = ["Work", PRODUCT.name, "Rival", "Theirs", "Times better (range)", "Goal", "Result"]
    return table(heads, lines())


def runners_table(title: str, runners: Sequence[Runner]) -> str:
    def line(runner: Runner) -> list[str]:
        if not runner.turns:
            return [runner.label, "dropped out", *[""] * 6]
        return [
            runner.label,
            runner.settings,
            *(figure(runner.median(metric)) for metric in UNITS),
            figure(1000 * runner.total("cpu_seconds") / runner.total("answered")),
            f"{runner.total('wrong'):,.0f} of {runner.total('checked'):,.0f}",
            f"{runner.total('failed'):,.0f}",
        ]

    heads = ["Server", "Settings", *UNITS.values(), "ms of CPU each", "Misread", "Failed"]
    return f"### {title}\n\n{table(heads, map(line, runners))}"


def markdown(results: Results) -> str:
    notes = [f"- {name}: {versions}" for name, versions in results.versions.items()]
    notes += [f"- {name} did not run. {why}" for name, why in results.absent.items()]
    notes += [
        f"- {runner.label} dropped out of `{key}`. {' '.join(runner.failure.split())}"
        for key, runners in results.rows.items()
        for runner in runners
        if runner.failure
    ]
    details = [runners_table(ROWS[key].title, runners) for key, runners in results.rows.items()]
    parts = [goals_table(results), f"{results.method} {results.machine}.", *details]
    return "\n\n".join([*parts, "### Versions and absences", "\n".join(notes)]) + "\n"
