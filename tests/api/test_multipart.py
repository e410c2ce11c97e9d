import httpx
import numpy as np
import pytest

from app.api.multipart import Part, form_parts
from app.errors import DigitsError, MalformedRequestError
from tests.api.samples import mutations


def form(parts):
    files = [(part.field, (part.filename, part.content)) for part in parts]
    request = httpx.Request("POST", "http://127.0.0.1", files=files)
    return request.headers["content-type"].encode(), request.read()


@pytest.mark.parametrize("seed", range(20))
def test_what_httpx_encodes_comes_back(seed):
    random = np.random.default_rng(seed)

    def text(pieces, least):
        return "".join(random.choice(pieces, random.integers(least, 12)))

    parts = [
        Part(
            text(["a", "-", "é", " "], 1),
            text(["b", "; name=", "字", ".", "/"], 1),
            text(["\r\n", "--", "\r", "x", "content-disposition:"], 0).encode(),
        )
        for _ in range(random.integers(1, 5))
    ]
    assert form_parts(*form(parts), limit=10) == parts


def test_a_form_as_dotnet_writes_it():
    body = (
        b"preamble\r\n--a b\r\nContent-Type: image/png\r\n"
        b"Content-Disposition: form-data; name=file; filename=7.png; filename*=utf-8''7.png\r\n"
        b"\r\nseven\r\n--a b--"
    )
    content_type = b'Multipart/Form-Data; charset=utf-8; boundary="a b"'
    assert form_parts(content_type, body, limit=1) == [Part("file", "7.png", b"seven")]


def test_a_form_cut_anywhere_is_never_taken_for_whole():
    content_type, body = form([Part("files", "a", b"one"), Part("files", "b", b"two")])
    for length in range(body.index(b"\r\n"), len(body) - 2):
        with pytest.raises(MalformedRequestError):
            form_parts(content_type, body[:length], limit=10)


def test_a_mutated_form_is_parsed_or_refused():
    content_type, body = form([Part("files", "a", b"one"), Part("files", "b", b"two")])
    outcomes = set()
    for mutant in mutations(body, 500):
        try:
            outcomes.add(type(form_parts(content_type, mutant, limit=10)))
        except DigitsError as error:
            outcomes.add(type(error))
    assert outcomes == {list, type(None), MalformedRequestError}
