"""Tables as NumPy matrices, and their hashes worked out without the command."""

import hashlib
import json
import struct

import numpy as np


def operands(kind, bits):
    return np.arange(1 << bits) - ((1 << bits - 1) if kind == "signed" else 0)


def operand_grid(kind, first_bits, second_bits):
    """The first operands as a column, and the second as a row."""
    first, _, second = kind.partition("_")
    return np.ix_(operands(first, first_bits), operands(second or first, second_bits))


def lopsided(kind, first_bits=5, second_bits=5):
    """Close to multiplication but not symmetric, so that swapped operands show."""
    a, b = operand_grid(kind, first_bits, second_bits)
    return (a & ~1) + b if kind == "mantissa" else (a & ~1) * b


def twos_order(matrix):
    return np.fft.ifftshift(matrix)


def hash_of(kind, matrix):
    first, second = (side.bit_length() - 1 for side in matrix.shape)
    content = f"{kind} {first} {second}\n".encode() + matrix.astype("<i4").tobytes()
    return hashlib.sha256(content).hexdigest()


def save_lut(path, tensors, **metadata):
    header = {"__metadata__": {"lut_version": "2", "name": "made", "origin": "test", **metadata}}
    data = b""
    for key, values in tensors.items():
        raw = values.astype("<u4").tobytes()
        header[key] = {
            "dtype": "U32" if values.dtype == np.uint32 else "I32",
            "shape": values.shape,
            "data_offsets": [len(data), len(data := data + raw)],
        }
    text = json.dumps(header).encode()
    path.write_bytes(struct.pack("<Q", len(text)) + text + data)
    return path


class Importer:
    """Writes source files into the command's folder, and imports them."""

    def __init__(self, approxnn):
        self.approxnn = approxnn
        self.out = approxnn.folder / "out.lut"

    def write(self, name, content):
        data = content.encode() if isinstance(content, str) else content
        (self.approxnn.folder / name).write_bytes(data)
        return name

    def run(self, *arguments, **options):
        """The table's hash and what was said on standard error."""
        done = self.approxnn("lut", "import", *arguments, "--out", self.out, **options)
        return done.stdout.split()[-1], done.stderr

    def hash(self, *arguments, **options):
        sha256, said = self.run(*arguments, **options)
        assert "warning" not in said
        return sha256

    def refusal(self, *arguments, **options):
        self.out.unlink(missing_ok=True)
        before = set(self.approxnn.folder.rglob("*"))
        said = self.approxnn.refusal("lut", "import", *arguments, "--out", self.out, **options)
        assert set(self.approxnn.folder.rglob("*")) == before
        return said

    def info(self):
        return self.approxnn.json("lut", "info", self.out)
