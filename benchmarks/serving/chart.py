"""A panel of bars for each row."""

import textwrap
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from benchmarks.serving.contenders import PRODUCT
from benchmarks.serving.results import Results, Runner, compare
from benchmarks.serving.rows import ROWS
from benchmarks.tables import figure

_OURS, _THEIRS, _TEXT = "#1f63c6", "#b4bac3", "#4a5058"


def draw_chart(results: Results, file: Path) -> None:
    lines = (len(results.rows) + 2) // 2  # a spare panel holds the method
    page = Figure(figsize=(11, 2.4 * lines), layout="constrained")
    panels = list(page.subplots(lines, 2, gridspec_kw={"hspace": 0.16}).flat)
    for panel, (key, runners) in zip(panels, results.rows.items(), strict=False):
        _draw_row(panel, key, runners)
    for spare in panels[len(results.rows) :]:
        spare.set_axis_off()
    caption = f"Bars are medians, and lines the range. {results.method} {results.machine}."
    panels[-1].text(0, 0.9, textwrap.fill(caption, 58), va="top", fontsize=9, color=_TEXT)
    page.savefig(file, dpi=130, bbox_inches="tight", pad_inches=0.2)


def _draw_row(panel: Axes, key: str, runners: list[Runner]) -> None:
    row = ROWS[key]
    metric = row.goals[0].metric
    ranked = sorted(
        (runner for runner in runners if runner.turns),
        key=lambda runner: runner.median(metric),
        reverse=metric != "rate",
    )
    for place, runner in enumerate(ranked):
        values = [getattr(turn, metric) for turn in runner.turns]
        colour = _OURS if runner.label == PRODUCT.name else _THEIRS
        panel.barh(place, runner.median(metric), height=0.68, color=colour)
        panel.hlines(place, min(values), max(values), color=_TEXT, linewidth=1)
        text = figure(runner.median(metric)) + ("" if runner.is_sound(row.may_misread) else " void")
        panel.text(max(values), place, f"  {text}", va="center", fontsize=9)

    scale = "requests/s, more is better" if metric == "rate" else "median ms, less is better"
    if found := compare(key, runners, row.goals[0]):
        scale += f"; {found.ratio:.2f}x {found.theirs.label}"
    panel.set_title(row.title, loc="left", fontsize=11, fontweight="bold", pad=18)
    panel.text(0, 1.03, scale, transform=panel.transAxes, fontsize=9, color=_TEXT)
    panel.set_yticks(range(len(ranked)), [runner.label for runner in ranked], fontsize=9)
    panel.set_xticks([])
    panel.tick_params(length=0)
    panel.margins(x=0.2)
    panel.spines[["top", "right", "bottom"]].set_visible(False)
