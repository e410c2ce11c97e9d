"""What `predict` and `read` share: finding the images, and showing each one's answer."""

import sys
from collections import Counter
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Generic, NamedTuple, TypeVar

import typer

from app.arrays import Pixels
from app.cli.output import print_json, remarks
from app.cli.spreadsheet import STANDARD_OUTPUT, open_sheet
from app.cli.workers import prepare_files
from app.datasets.files import IMAGE_SUFFIXES, printable, walk
from app.errors import BadValueError, DigitsError
from app.imaging.decoding import EncodedImage
from app.imaging.encoding import png_bytes

_Prepared = TypeVar("_Prepared")

ImagesArgument = Annotated[
    list[Path],
    typer.Argument(
        metavar="FILE_OR_FOLDER...", help="Images, or folders to search.", readable=False
    ),
]
CsvOption = Annotated[
    Path | None,
    typer.Option("--csv", metavar="FILE", help="Write a table for a spreadsheet; - prints it."),
]
FramesOption = Annotated[
    Path | None,
    typer.Option("--frames", metavar="DIR", help="Save what the network saw of each image here."),
]


class Answer(NamedTuple):
    body: Mapping[str, Any]  # as the HTTP route gives it
    seen: Pixels | None  # the network's input, as one picture


@dataclass(frozen=True)
class Job(Generic[_Prepared]):
    prepare: Callable[[EncodedImage], _Prepared]  # may run in another process
    answer: Callable[[Sequence[_Prepared]], Sequence[Answer | DigitsError]]
    headline: str  # the key of a body that a person wants to see
    plural: str  # the key that JSON lists several bodies under


def answer_files(
    job: Job[_Prepared],
    given: Sequence[Path],
    *,
    max_pixels: int,
    as_json: bool,
    sheet: Path | None,
    frames: Path | None,
) -> None:
    """Answer for every image, carrying on past bad ones; if there were any, exit with 1."""
    if as_json and sheet == STANDARD_OUTPUT:
        raise BadValueError("--json and --csv - would both print. Give --csv a file's name.")
    paths = [image for path in given for image in _images_at(path)]
    if not paths:
        where = printable(", ".join(map(str, given)))
        raise BadValueError(f"There is no image in {where}, or in any folder there.")
    alone = len(given) == 1 and not given[0].is_dir()
    save_frame = _frame_saver(frames) if frames else None
    bodies, failures = [], 0
    with ExitStack() as stack:
        columns = ("file", job.headline, "confidence", "uncertain", "model", "error")
        write_row = stack.enter_context(open_sheet(sheet, columns)) if sheet else None
        results = stack.enter_context(closing(_results(job, paths, max_pixels)))
        advance = _show_progress(stack, len(paths))
        for path, result in zip(paths, results, strict=True):
            name = printable(str(path))
            if isinstance(result, DigitsError):
                failures += 1
                remarks.print(f"Error: {name}: {result}")
                body: Mapping[str, Any] = result.body() if alone else {"error": result.body()}
                row: Mapping[str, Any] = {"error": str(result)}
            else:
                body = row = result.body
                if save_frame and result.seen is not None:
                    save_frame(path, result.seen)
                if not (as_json or sheet):
                    doubt = "  uncertain" if body["uncertain"] else ""
                    print(
                        f"{name}: {printable(body[job.headline])}  {body['confidence']:.1%}{doubt}"
                    )
            if write_row:
                write_row({"file": name, **row})
            if as_json:
                exact_name = str(path).encode(errors="backslashreplace").decode()
                bodies.append(body if alone else {"file": exact_name, **body})
            advance()
    if as_json:
        print_json(bodies[0] if alone else {job.plural: bodies})
    if not alone and (failures or (sheet and sheet != STANDARD_OUTPUT)):
        remarks.print(f"Answered {len(paths) - failures:,} of {len(paths):,} images.")
    if failures:
        raise typer.Exit(1)


def _images_at(path: Path) -> list[Path]:
    """A file that was named is tried whatever it is called. In a folder, names pick the images."""
    if not path.is_dir():
        return [path]
    found = [parts for parts in walk(path) if parts[-1].lower().endswith(IMAGE_SUFFIXES)]
    return [path.joinpath(*parts) for parts in found]


def _results(
    job: Job[_Prepared], paths: Sequence[Path], max_pixels: int
) -> Generator[Answer | DigitsError, None, None]:
    with closing(prepare_files(paths, job.prepare, max_pixels)) as chunks:
        for chunk in chunks:
            prepared = [item for item in chunk if not isinstance(item, DigitsError)]
            answers = iter(job.answer(prepared) if prepared else ())
            yield from (item if isinstance(item, DigitsError) else next(answers) for item in chunk)


def _show_progress(stack: ExitStack, total: int) -> Callable[[], None]:
    """Draw a bar until `stack` closes, and give the function that moves it on by one."""
    if total == 1 or not remarks.is_terminal:
        return lambda: None
    from rich.progress import MofNCompleteColumn, Progress  # one file should not wait for this

    progress = Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=remarks,
        transient=True,
        redirect_stdout=sys.stdout.isatty(),  # results then scroll above the bar
    )
    task = stack.enter_context(progress).add_task("Reading", total=total)
    return lambda: progress.advance(task)


def _frame_saver(folder: Path) -> Callable[[Path, Pixels], None]:
    folder.mkdir(parents=True, exist_ok=True)
    uses: Counter[str] = Counter()  # of each name: 3/scan.png and 7/scan.jpg must both be kept

    def save(source: Path, seen: Pixels) -> None:
        uses[source.stem.casefold()] += 1
        use = uses[source.stem.casefold()]
        (folder / f"{source.stem}.frame{use if use > 1 else ''}.png").write_bytes(png_bytes(seen))

    return save
