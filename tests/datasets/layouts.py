"""Small sets, and writers for each layout that owe nothing to the readers."""

import io
import pickle
import struct
import tarfile
import zipfile

import numpy as np
from PIL import Image

from app.datasets.mnist import load_test_set
from app.datasets.reader import UploadedFile, read_dataset

DIGITS = tuple("0123456789")


def mnist(start=0, stop=30):
    test_set = load_test_set()
    return test_set.pixels[start:stop].reshape(-1, 28, 28), test_set.labels[start:stop]


def noise(*shape, seed=0):
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8)


def idx(array):
    header = struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape)
    return header + array.astype(np.uint8).tobytes()


def idx_pair(images, labels, prefix="t10k"):
    return {f"{prefix}-images-idx3-ubyte": idx(images), f"{prefix}-labels-idx1-ubyte": idx(labels)}


def npy(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def npz(**arrays):
    buffer = io.BytesIO()
    np.savez_compressed(buffer, **arrays)
    return buffer.getvalue()


def csv_rows(images, labels, *, header=True):
    pixels = images.reshape(len(images), -1).tolist()
    rows = [[label, *row] for label, row in zip(labels, pixels, strict=True)]
    return [["label", *(f"pixel{n}" for n in range(len(pixels[0])))], *rows] if header else rows


def csv_text(rows, delimiter=",", newline="\n"):
    return "".join(delimiter.join(map(str, row)) + newline for row in rows).encode()


def cifar_binary(images, labels):
    return b"".join(
        bytes([label]) + b"".join(image[..., colour].tobytes() for colour in range(3))
        for image, label in zip(images, labels, strict=True)
    )


def cifar_python(images, labels, protocol=2):
    planes = np.stack([np.concatenate([i[..., c].ravel() for c in range(3)]) for i in images])
    return pickle.dumps({b"data": planes, b"labels": [int(n) for n in labels]}, protocol)


def picture(pixels, kind="PNG"):
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, kind)
    return buffer.getvalue()


def photo(digit):
    """A framed digit as dark ink, off centre on a sheet of grey paper."""
    sheet = Image.new("L", (200, 160), 220)
    sheet.paste(30, (50, 20), Image.fromarray(digit).resize((112, 112), Image.BICUBIC))
    return picture(np.asarray(sheet), "JPEG")


def class_folders(images, labels, top="", encode=picture):
    return {
        f"{top}{label}/{number}.png": encode(image)
        for number, (image, label) in enumerate(zip(images, labels, strict=True))
    }


def zipped(files, method=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, method)
    return buffer.getvalue()


def tarred(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()


def written(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def upload(files, part="test", **options):
    return read_dataset([UploadedFile(*file) for file in files.items()], part=part, **options)


def contents(dataset):
    """What a set holds, whatever order its files came in."""
    rows = zip(dataset.labels, dataset.pixels, strict=True)
    return sorted((dataset.classes[label], pixels.tobytes()) for label, pixels in rows)


def expected(images, labels):
    return sorted(
        (str(label), image.tobytes()) for image, label in zip(images, labels, strict=True)
    )


def mutated(content, generator):
    """A few bytes changed, cut, added or repeated, most often where headers and indexes are."""
    content = bytearray(content)
    for _ in range(generator.randint(1, 3)):
        size = len(content)
        near_start = generator.randrange(min(size, 160) + 1)
        at = generator.choice([near_start, size - near_start, generator.randrange(size + 1)])
        length = generator.choice([1, 1, 1, 2, 4, 8])
        new = generator.choice(
            [
                generator.randbytes(length),
                b"\xff" * length,
                bytes(length),
                bytes(generator.choices(b'0129-.,;e"\n (', k=length)),
            ]
        )
        replaced = generator.choice([length, length, length, length, 0, 2 * length, size])
        content[at : at + replaced] = new
    return bytes(content)
