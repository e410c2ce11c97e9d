"""Race `digits serve` against its peers, and write the results as JSON, Markdown and a chart."""

import argparse
import os
import shutil
import sys
from contextlib import ExitStack, closing
from pathlib import Path

from benchmarks.machine import CACHE, BenchmarkError, describe_machine
from benchmarks.serving.chart import draw_chart
from benchmarks.serving.contenders import PEERS, PRODUCT, Contender, install, versions
from benchmarks.serving.race import race, search
from benchmarks.serving.results import Results, goals_table, markdown, runners_table
from benchmarks.serving.rows import ROWS
from benchmarks.serving.track import Track


def main() -> None:
    options = parse_options()
    if not shutil.which("wrk") or len(os.sched_getaffinity(0)) < 2:
        sys.exit("This needs two cores, and wrk to make the load: apt-get install wrk.")
    results = Results(
        method=(
            f"Each server in turn on one core and wrk on another, {options.rounds} rounds of "
            f"{options.seconds} s. A ratio is the median of the rounds' own ratios."
        ),
        machine=describe_machine(),
    )
    contenders = assemble(options.peers, results)
    with ExitStack() as cleanup, closing(Track(cleanup)) as track:
        for key in options.rows:
            row = ROWS[key]
            if options.search:
                for peer in contenders:
                    if runners := search(track, row, peer, options.rounds, options.seconds):
                        print(runners_table(row.title, runners), end="\n\n", flush=True)
                continue
            entries = [entry for entry in row.entries if entry.contender in contenders]
            runners = race(track, entries, row.connections, options.rounds, options.seconds)
            results.rows[key] = runners
            print(runners_table(row.title, runners), end="\n\n", flush=True)
            save(results, options.out)  # now, so that an interrupted run keeps its rows
    if results.rows:
        print(f"{goals_table(results)}\n\nWrote serving.json, .md and .png in {options.out}")


def parse_options() -> argparse.Namespace:
    peers = [peer.key for peer in PEERS]
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("--rows", nargs="+", choices=list(ROWS), default=list(ROWS))
    parser.add_argument("--peers", nargs="*", choices=peers, default=peers)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=int, default=2, help="of each turn")
    parser.add_argument("--out", type=Path, default=CACHE / "results", help="a folder")
    parser.add_argument(
        "--search", action="store_true", help="only find and save each peer's best batching"
    )
    return parser.parse_args()


def assemble(wanted: list[str], results: Results) -> list[Contender]:
    """The product, and those of the wanted peers that can be installed."""
    contenders = [PRODUCT]
    for peer in (peer for peer in PEERS if peer.key in wanted):
        try:
            install(peer)
            contenders.append(peer)
        except BenchmarkError as error:
            print(f"{peer.name} will not run. {error}", file=sys.stderr)
            results.absent[peer.name] = " ".join(str(error).split())
    results.versions = {contender.name: versions(contender) for contender in contenders}
    return contenders


def save(results: Results, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "serving.json").write_text(results.model_dump_json(indent=1))
    (folder / "serving.md").write_text(markdown(results))
    draw_chart(results, folder / "serving.png")


if __name__ == "__main__":
    main()
