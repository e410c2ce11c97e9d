"""Pictures of training and of its results. The file's ending chooses the format."""

import base64
import math
from collections.abc import Mapping, Sequence
from io import BytesIO
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter
from PIL import Image

from app.errors import BadValueError
from app.inference.evaluation import Report
from app.training.trainer import Epoch

_MAX_CURVES = 10  # as many as there are distinct colours
_MAX_COUNTED_CLASSES = 26  # beyond this a cell is too small for its number
_MAX_NAMED_CLASSES = 100
_SHEET_COLUMNS = 10

# Class and model names are text, even with dollar signs in them.
_styled = matplotlib.rc_context({"text.parse_math": False, "font.size": 9, "savefig.dpi": 110})


@_styled
def save_curves(history: Sequence[Epoch], title: str, file: Path | BytesIO) -> None:
    epochs = [epoch.number for epoch in history]
    figure = _curves_figure(title)
    loss, accuracy = figure.axes
    style = ".-" if len(history) <= 60 else "-"
    loss.plot(epochs, [e.loss for e in history], style, label="training")
    loss.plot(epochs, [e.validation_loss for e in history], style, label="validation")
    accuracy.plot(epochs, [e.accuracy for e in history], style)
    accuracy.plot(epochs, [e.validation_accuracy for e in history], style)
    loss.set_ylim(bottom=0)
    loss.legend()
    _save(figure, file)


@_styled
def save_comparison(histories: Mapping[str, Sequence[Epoch]], file: Path) -> None:
    """The validation curves of the first few runs, which should be the best."""
    shown = list(histories.items())[:_MAX_CURVES]
    figure = _curves_figure(f"Validation, best {len(shown)} of {len(histories)} finished runs")
    figure.set_figheight(4.2 + 0.1 * len(shown))
    loss, accuracy = figure.axes
    for name, history in shown:
        epochs = [epoch.number for epoch in history]
        loss.plot(epochs, [e.validation_loss for e in history], ".-", label=name)
        accuracy.plot(epochs, [e.validation_accuracy for e in history], ".-")
    loss.set_ylim(bottom=0)
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    _save(figure, file)


@_styled
def save_confusion_matrix(report: Report, path: Path) -> None:
    counts, size = np.array(report.confusion_matrix), len(report.classes)
    side = min(3 + 0.4 * size, 16)
    figure = Figure((side, side), layout="constrained")
    axes = figure.subplots()
    # A root scale keeps a handful of mistakes visible beside a thousand right answers.
    shade = PowerNorm(0.4, vmin=0, vmax=max(1, counts.max()))
    axes.imshow(counts, cmap="Blues", norm=shade)
    axes.set(title=_summary(report), xlabel="Predicted", ylabel="True")
    if size <= _MAX_NAMED_CLASSES:
        names = [_short(name, 20) for name in report.classes]
        axes.set_xticks(range(size), names, rotation=90 if max(map(len, names)) > 3 else 0)
        axes.set_yticks(range(size), names)
    if size <= _MAX_COUNTED_CLASSES:
        for row, column in np.argwhere(counts):
            colour = "white" if shade(counts[row, column]) > 0.6 else "black"
            axes.text(column, row, counts[row, column], ha="center", va="center", color=colour)
    _save(figure, path)


@_styled
def save_mistakes(report: Report, path: Path) -> None:
    """A sheet of the report's mistakes, as the network saw them."""
    rows = max(1, math.ceil(len(report.mistakes) / _SHEET_COLUMNS))
    figure = Figure((_SHEET_COLUMNS * 1.1, rows * 1.3 + 0.6), layout="constrained")
    axes = figure.subplots()  # one for the whole sheet: a hundred would take seconds to lay out
    for place, mistake in enumerate(report.mistakes):
        row, column = divmod(place, _SHEET_COLUMNS)
        picture = Image.open(BytesIO(base64.b64decode(mistake.image.partition(",")[2])))
        top = row * 1.2
        extent = (column + 0.1, column + 0.9, top + 0.8, top)
        axes.imshow(picture.convert("RGB"), extent=extent, interpolation="nearest")
        caption = f"{_short(mistake.label, 12)} read as\n{_short(mistake.predicted, 12)}"
        caption += f" ({mistake.confidence:.0%})"
        axes.text(column + 0.5, top + 0.83, caption, ha="center", va="top", fontsize=7)
    listed = f"the {len(report.mistakes)} most confident mistakes"
    axes.set_title(f"{_summary(report)}; {listed if report.mistakes else 'no mistakes to show'}")
    axes.set(xlim=(0, _SHEET_COLUMNS), ylim=(rows * 1.2, 0))
    axes.set_axis_off()
    _save(figure, path)


def check_format(path: Path) -> None:
    """Worth calling before a long run, too."""
    if path.suffix.lower() not in {".png", ".jpg", ".jpeg", ".svg", ".pdf"}:
        raise BadValueError(f"{path} must end in .png, .jpg, .svg or .pdf.")


def _curves_figure(title: str) -> Figure:
    figure = Figure((10, 4), layout="constrained")
    figure.suptitle(title)
    for axes, name in zip(figure.subplots(1, 2), ("Loss", "Accuracy"), strict=True):
        axes.set(xlabel="Epoch", ylabel=name)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.grid(alpha=0.3)
    figure.axes[1].yaxis.set_major_formatter(PercentFormatter(1))
    return figure


def _summary(report: Report) -> str:
    return f"{report.model}: {report.correct:,} of {report.total:,} right ({report.accuracy:.2%})"


def _short(name: str, length: int) -> str:
    return name if len(name) <= length else f"{name[: length - 1]}…"


def _save(figure: Figure, file: Path | BytesIO) -> None:
    if isinstance(file, Path):
        check_format(file)
        file.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(file)
