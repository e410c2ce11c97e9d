"""Servers on one core and wrk on another. A server starts once, and is frozen between its turns."""

import json
import os
import signal
import time
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx

from app.store.versions import SHIPPED_VERSION
from benchmarks.machine import BenchmarkError, Program, export_onnx, free_port, running, stop
from benchmarks.peers.launch import HOST, VARIABLE, Launch, Tuning
from benchmarks.serving.contenders import Contender, python_of
from benchmarks.serving.load import Turn, apply_load, write_cases
from benchmarks.serving.rows import Entry
from benchmarks.serving.workloads import address, cases

_WARM_UP_SECONDS = 0.3


class Track:
    def __init__(self, cleanup: ExitStack) -> None:
        *_, load_core, self._server_core = sorted(os.sched_getaffinity(0))
        self._cleanup = cleanup
        self._folder = Path(cleanup.enter_context(TemporaryDirectory()))
        self._model_file = self._folder / "model.onnx"
        self._servers: dict[tuple[Contender, Tuning], tuple[Program, str]] = {}
        self._client = cleanup.enter_context(httpx.Client(timeout=60, trust_env=False))
        export_onnx(self._model_file)
        os.sched_setaffinity(0, {load_core})  # wrk inherits this

    def close(self) -> None:
        stop([program for program, _ in self._servers.values()])

    def warm_up(self, entry: Entry, tuning: Tuning) -> None:
        """Start the entry's server if need be, and let it meet this kind of work."""
        if (entry.contender, tuning) not in self._servers:
            self._servers[entry.contender, tuning] = self._start(entry.contender, tuning)
        program, url = self._servers[entry.contender, tuning]
        with program.thawed():
            self._await_answer(program, url, entry)
            self._check_confinement(program)
            warm = time.monotonic() + _WARM_UP_SECONDS
            while time.monotonic() < warm:
                self._await_answer(program, url, entry)

    def turn(self, entry: Entry, tuning: Tuning, connections: int, seconds: int) -> Turn:
        program, url = self._servers[entry.contender, tuning]
        path, headers = address(entry.contender, entry.work)
        file = self._folder / entry.work
        if not file.exists():
            write_cases(file, cases(entry.work, self._model_file))
        kind = "tensor" if entry.work == "v2" else "json"
        with program.thawed():
            self._await_answer(program, url, entry)  # timers that fell due while it was frozen
            cpu_before = program.cpu_seconds()
            turn = apply_load(
                url + path,
                headers,
                file,
                connections=connections,
                seconds=seconds,
                answer_kind=kind,
            )
            turn.cpu_seconds = program.cpu_seconds() - cpu_before
            self._await_answer(program, url, entry)  # requests that wrk left behind
        if not turn.answered:
            raise program.failure("It answered nothing in a whole turn")
        return turn

    def _start(self, contender: Contender, tuning: Tuning) -> tuple[Program, str]:
        port = free_port()
        arguments = contender.arguments.format(host=HOST, port=port).split()
        command = ["taskset", "--cpu-list", self._server_core, python_of(contender), *arguments]
        launch = Launch(port, str(self._model_file), SHIPPED_VERSION, tuning)
        variables = contender.variables | {VARIABLE: json.dumps(launch)}
        program = self._cleanup.enter_context(running(command, variables))
        url = f"http://{HOST}:{port}"
        with program.thawed():  # this route is the last to come up
            self._await_answer(program, url, Entry(contender.name, contender, "png"))
        return program, url

    def _await_answer(self, program: Program, url: str, entry: Entry) -> None:
        path, headers = address(entry.contender, entry.work)
        headers |= {"Connection": "close"}  # Triton will not stop while one is open
        body = cases(entry.work, self._model_file)[0].body
        program.wait_for(lambda: self._client.post(url + path, content=body, headers=headers))

    def _check_confinement(self, program: Program) -> None:
        for member in program.family():
            cores = set().union(*(os.sched_getaffinity(thread.id) for thread in member.threads()))
            if cores != {self._server_core}:
                raise BenchmarkError(f"{member.name()} runs on cores {sorted(cores)}.")
            for link in member.net_connections():
                if link.status == "LISTEN" and link.laddr.ip != HOST:
                    program.send_signal(signal.SIGKILL)
                    raise BenchmarkError(f"{member.name()} listens on {link.laddr.ip}.")
