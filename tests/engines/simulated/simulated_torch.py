"""An asynchronous device for CPU-only PyTorch, with the rules of streams, pinning and graphs.

Work is queued and done only on `synchronize`, so reading early or refilling a buffer in flight
gives wrong numbers. A graph holds addresses, not tensors.

Conditions of the card:
  absent     there is no device
  capture    graphs do not work: "raises" or "empty"
  error      the next wait raises, and the device then carries on
  skip       the next wait silently loses its work
  lost       the next wait spoils this process's context for good
"""

import ctypes
import inspect
import threading
import weakref
from contextlib import contextmanager
from functools import partial

import numpy as np
import torch
from simulated_card import Card

_GRAPH_SIGNATURE = inspect.signature(torch.cuda.graph)  # torch_mlu's has the same first four


class Backend:
    """What `torch.cuda` and `torch.mlu` have in common."""

    def __init__(self, name, graph_class):
        self.name = name
        self.card = Card()
        self.lost = False
        self.pinned = set()  # addresses
        self._thread = threading.local()
        self._streams = []
        self._default = self.Stream()
        setattr(self, graph_class, partial(Graph, self))

    def install(self, patch):
        plain_to = torch.Tensor.to

        def to(tensor, *arguments, **options):
            if arguments[:1] == (self.name,):
                return self._upload(tensor, **options)
            return plain_to(tensor, *arguments, **options)

        patch(torch, self.name, self)
        patch(torch.Tensor, "to", to)
        patch(torch.Tensor, "pin_memory", lambda tensor: self._pin(tensor))

    def is_available(self):
        self.card.record("touched")
        return not self.card.get("absent")

    def Stream(self):  # noqa: N802
        self._streams.append(Stream(self))
        return self._streams[-1]

    def default_stream(self):
        return self._default

    def current_stream(self):
        return getattr(self._thread, "stream", self._default)

    @contextmanager
    def stream(self, stream):
        previous, self._thread.stream = self.current_stream(), stream
        try:
            yield
        finally:
            self._thread.stream = previous

    def synchronize(self):
        for stream in self._streams:
            stream.synchronize()

    @contextmanager
    def graph(self, graph, **options):
        _GRAPH_SIGNATURE.bind(graph, **options)
        stream = options["stream"]
        assert stream is not self._default, "graphs must be captured on a non-default stream"
        self.synchronize()
        previous, self._thread.stream = self.current_stream(), stream
        stream.recording = graph.work
        try:
            yield
        finally:
            stream.recording = None
        if self.card.get("capture") == "raises":  # as in torch, the stream is not restored
            raise RuntimeError("operation not supported when stream is capturing")
        if self.card.get("capture") == "empty":
            graph.work.clear()
        self._thread.stream = previous

    def compute(self, operator, *arguments, **options):
        if any(isinstance(argument, torch.Tensor) for argument in arguments):
            raise RuntimeError("Expected all tensors to be on the same device")
        stream = self.current_stream()
        if operator is torch.addmm:
            if stream.recording is not None and not stream.has_handle:
                raise RuntimeError("CUBLAS_STATUS_NOT_INITIALIZED: the stream was not warmed up")
            stream.has_handle = True
        plain = [each.memory if isinstance(each, DeviceTensor) else each for each in arguments]
        shape = (len(plain[1]), len(plain[0])) if operator is torch.addmm else plain[0].shape
        result = torch.full(shape, torch.nan)
        stream.queue(lambda: result.copy_(operator(*plain, **options)))
        return DeviceTensor(self, result)

    def transfer(self, host, move, non_blocking):
        stream, address = self.current_stream(), host.data_ptr()
        if not (non_blocking and address in self.pinned):
            stream.synchronize()
            return move(host)
        memory = (ctypes.c_char * host.nbytes).from_address(address)
        view = torch.frombuffer(memory, dtype=host.dtype).view(host.shape)

        def move_if_still_there():
            assert address in self.pinned, "a pinned buffer was freed while in use"
            move(view)

        return stream.queue(move_if_still_there)

    def _upload(self, host, non_blocking=False):
        memory = torch.zeros_like(host)
        self.transfer(host, memory.copy_, non_blocking)
        self.card.record(f"upload_{str(host.dtype).removeprefix('torch.')}", host.nbytes)
        return DeviceTensor(self, memory)

    def _pin(self, tensor):
        memory = np.array(tensor.numpy())
        self.pinned.add(memory.ctypes.data)
        self.card.record("pin")
        weakref.finalize(memory, self._unpin, memory.ctypes.data).atexit = False
        return torch.from_numpy(memory)

    def _unpin(self, address):
        self.pinned.discard(address)
        if self.lost:  # torch would throw inside a destructor
            self.card.record("abort")


class Stream:
    def __init__(self, backend):
        self._backend = backend
        self._waiting = []
        self.recording = None
        self.has_handle = False

    def queue(self, work):
        (self._waiting if self.recording is None else self.recording).append(work)

    def synchronize(self):
        backend, card = self._backend, self._backend.card
        if self.recording is not None:
            raise RuntimeError("operation not permitted when stream is capturing")
        waiting, self._waiting = self._waiting, []
        backend.lost = backend.lost or bool(card.take("lost"))
        if backend.lost or card.take("error"):
            raise RuntimeError("CNRT error: failed to sync the queue\nA paragraph of advice.")
        if not card.take("skip"):
            for work in waiting:
                work()


class Graph:
    def __init__(self, backend):
        self._backend = backend
        self.work = []

    def replay(self):
        self._backend.card.record("replay")
        for work in self.work:
            self._backend.current_stream().queue(work)


class DeviceTensor:
    def __init__(self, backend, memory):
        self.backend = backend
        self.memory = memory

    def float(self):
        return self.backend.compute(torch.Tensor.float, self)

    @classmethod
    def __torch_function__(cls, operator, types, arguments=(), options=None):
        tensor = next(each for each in arguments if isinstance(each, cls))
        if operator.__name__ == "copy_":
            download = partial(torch.Tensor.copy_, other=tensor.memory)
            non_blocking = (options or {}).get("non_blocking", False)
            return tensor.backend.transfer(arguments[0], download, non_blocking)
        return tensor.backend.compute(operator, *arguments, **(options or {}))
