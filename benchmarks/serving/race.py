"""Running a row, and searching for a peer's best settings."""

import json
import sys
from collections.abc import Sequence

from benchmarks.machine import CHECKOUT, BenchmarkError
from benchmarks.peers.launch import Tuning
from benchmarks.serving.contenders import LITSERVE, MOSEC, PRODUCT, TRITON, Contender
from benchmarks.serving.results import Runner
from benchmarks.serving.rows import Entry, Row
from benchmarks.serving.track import Track

_TUNINGS_FILE = CHECKOUT / "benchmarks/peers/tunings.json"
_CANDIDATES = {
    MOSEC: [
        Tuning(),
        *(Tuning(batch, wait) for batch in (16, 32, 64) for wait in (1, 5)),
        Tuning(32, 1, workers=2),
    ],
    LITSERVE: [Tuning(), Tuning(16, 2), Tuning(64, 2), Tuning(64, 10)],
    TRITON: [Tuning(), Tuning(32, 1), Tuning(64, 0), Tuning(64, 5)],
}


def race(
    track: Track, entries: Sequence[Entry], connections: int, rounds: int, seconds: int
) -> list[Runner]:
    """Every entry takes a turn in each round. Odd rounds go backwards, to cancel any drift."""
    runners = [Runner(label=entry.label) for entry in entries]
    order = list(zip(entries, runners, strict=True))
    for number in range(rounds):
        for entry, runner in order[:: -1 if number % 2 else 1]:
            if runner.failure:
                continue
            tuning = _tuning(entry, connections)
            runner.settings = "as shipped" if entry.contender is PRODUCT else str(tuning)
            try:
                if not runner.turns:
                    track.warm_up(entry, tuning)
                runner.turns.append(track.turn(entry, tuning, connections, seconds))
            except BenchmarkError as error:
                print(f"{entry.label} dropped out. {error}", file=sys.stderr)
                runner.turns, runner.failure = [], str(error)
    return runners


def search(track: Track, row: Row, peer: Contender, rounds: int, seconds: int) -> list[Runner]:
    """Race a peer's candidate settings against each other, and keep the winner for later runs."""
    works = [entry.work for entry in row.entries if entry.contender is peer]
    if row.connections == 1 or not works or peer not in _CANDIDATES:
        return []
    entries = [Entry(peer.name, peer, works[0], tuning) for tuning in _CANDIDATES[peer]]
    runners = race(track, entries, row.connections, rounds, seconds)
    rates = {
        tuning: runner.median("rate")
        for tuning, runner in zip(_CANDIDATES[peer], runners, strict=True)
        if runner.turns and runner.is_sound(row.may_misread)
    }
    if rates:
        tunings = json.loads(_TUNINGS_FILE.read_text())
        tunings.setdefault(peer.key, {})[works[0]] = max(rates, key=rates.__getitem__)._asdict()
        _TUNINGS_FILE.write_text(json.dumps(tunings, indent=2) + "\n")
    return runners


def _tuning(entry: Entry, connections: int) -> Tuning:
    if entry.tuning is not None:
        return entry.tuning
    if connections == 1:  # there is nobody to share a batch with, so waiting only loses time
        return Tuning()
    searched = json.loads(_TUNINGS_FILE.read_text()).get(entry.contender.key, {})
    return Tuning(**searched.get(entry.work, {}))
