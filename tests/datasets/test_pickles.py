import collections
import io
import os
import pickle
import random
import struct
import tracemalloc

import numpy as np
import pytest

from app.errors import BadValueError
from app.pickles import load_pickle
from tests.datasets.layouts import mutated

ROUNDS = 1000
WEIGHTS = np.arange(6.0).reshape(2, 3)
ARRAYS = {
    "c": WEIGHTS,
    "again": WEIGHTS,
    "fortran": np.asfortranarray(WEIGHTS),
    "big-endian": WEIGHTS.astype(">f4"),
    "strided": np.arange(200, dtype=np.uint8)[::3],
    "permuted": np.arange(24).reshape(2, 3, 4).transpose(1, 0, 2),
    "flags": WEIGHTS > 2,
    "empty": np.zeros((0, 3)),
}
PLAIN = {"text": "é", b"bytes": [b"", b"\xff"], 3: (None, True, -1, 2**40, 0.5), "in": {"a": ()}}

# As Python 2 writes {'w1': np.array([200, 7], np.uint8)}: keys and values are byte strings.
PYTHON_2 = (
    b"\x80\x02}q\x01U\x02w1q\x02cnumpy.core.multiarray\n_reconstruct\nq\x03cnumpy\nndarray\nq\x04"
    b"K\x00\x85U\x01b\x87Rq\x05(K\x01K\x02\x85cnumpy\ndtype\nq\x06U\x02u1K\x00K\x01\x87Rq\x07"
    b"(K\x03U\x01|NNNJ\xff\xff\xff\xffJ\xff\xff\xff\xffK\x00tb\x89U\x02\xc8\x07tbs."
)


@pytest.mark.parametrize("protocol", range(6))
def test_it_reads_what_pickle_writes(protocol):
    assert load_pickle(pickle.dumps(PLAIN, protocol)) == PLAIN
    assert load_pickle(pickle.dumps(np.float32(0.5), protocol)) == 0.5
    loaded = load_pickle(pickle.dumps(collections.OrderedDict(ARRAYS), protocol))
    assert list(loaded) == list(ARRAYS)
    for name, array in ARRAYS.items():
        assert loaded[name].dtype == array.dtype
        assert np.array_equal(loaded[name], array)


@pytest.mark.parametrize(
    "module", [b"core.multiarray", b"_core.multiarray", b"core._multiarray_umath"]
)
def test_it_reads_python_2_and_every_numpy(module):
    loaded = load_pickle(PYTHON_2.replace(b"core.multiarray", module))
    assert {name: array.tolist() for name, array in loaded.items()} == {"w1": [200, 7]}


def test_a_dict_saved_by_numpy_comes_back_unwrapped():
    buffer = io.BytesIO()
    np.save(buffer, {"w1": WEIGHTS})
    assert np.array_equal(load_pickle(buffer.getvalue()[128:])["w1"], WEIGHTS)


@pytest.mark.parametrize("template", [b"cos\nmkdir\n(V%s\ntR.", b"(V%s\nios\nmkdir\n."])
def test_no_code_is_run(template, tmp_path):
    payload = template % os.fsencode(tmp_path / "ran")
    with pytest.raises(BadValueError, match="Only plain data"):
        load_pickle(payload)
    assert not (tmp_path / "ran").exists()
    pickle.loads(payload)
    assert (tmp_path / "ran").exists()


def doubling_lists():
    value = [0]
    for _ in range(40):
        value = [value, value]
    return pickle.dumps(value)


HOSTILE = {
    "a length that is not there": b"\x80\x04\x8e" + struct.pack("<Q", 2**40) + b".",
    "a shape that is not there": PYTHON_2.replace(b"K\x02\x85", b"J\xff\xff\xff\x7f\x85"),
    "ndarray called directly": b"cnumpy\nndarray\n(J\xff\xff\xff\x7ftR.",
    "bytes called with a size": b"c__builtin__\nbytes\n(J\xff\xff\xff\x7ftR.",
    "bytes taken as pointers": PYTHON_2.replace(b"u1", b"O8"),
    "an array of objects": pickle.dumps(np.array([{}, {}])),
    "a deeply nested key": b"})" + b"\x85" * 30_000 + b"Ns.",
    "a list that holds itself": b"]q\x00h\x00a.",
    "doubling lists": doubling_lists(),
    "one array many times": pickle.dumps([np.zeros(10_000)] * 1_000),
    "nothing": b"",
}


@pytest.mark.parametrize("name", HOSTILE)
def test_a_hostile_pickle_is_refused_in_little_memory(name):
    tracemalloc.start()
    try:
        with pytest.raises(BadValueError):
            load_pickle(HOSTILE[name])
        assert tracemalloc.get_traced_memory()[1] < 4 * 2**20
    finally:
        tracemalloc.stop()


def test_a_memo_is_as_large_as_its_entries_and_not_as_their_numbers():
    assert load_pickle(b"K\x07r\xff\xff\xff\xffj\xff\xff\xff\xff\x86.") == (7, 7)


def test_endless_small_values_are_refused():
    with pytest.raises(BadValueError, match="more than 500,000"):
        load_pickle(b"]" * 600_000 + b".")


@pytest.mark.filterwarnings("ignore:.*escape sequence")
@pytest.mark.parametrize("protocol", [0, 2, 4, 5])
def test_a_mutated_pickle_is_read_or_clearly_refused(protocol):
    generator, refused = random.Random(protocol), 0
    content = pickle.dumps({"w": WEIGHTS, "n": np.int64(3), "plain": PLAIN}, protocol)
    for _ in range(ROUNDS):
        try:
            load_pickle(mutated(content, generator))
        except BadValueError:
            refused += 1
    assert 0 < refused < ROUNDS
