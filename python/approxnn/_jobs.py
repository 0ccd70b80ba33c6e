"""The command's jobs, on files or on what a program holds in memory."""

import hashlib
import math
import os
import tempfile
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from approxnn import _native
from approxnn._arguments import PathLike, check_device, packed, path_of, real_array
from approxnn._errors import Error, InputError, wrong_type
from approxnn._multiplier import Multiplier, MultiplierLike, as_json, native_of
from approxnn._temporary import TemporaryFolder

Settings = Mapping[str, Any]
Samples = tuple[ArrayLike, ArrayLike]  # features and labels
Row = dict[str, str | float | int | bool | None]

_Temporary = TemporaryFolder  # its name in runs that version 0.1 pickled


@dataclass(frozen=True)
class Epoch:
    """Whatever doesn't apply, such as accuracy under mse, is None."""

    number: int
    learning_rate: float
    train_loss: float
    validation_loss: float | None
    validation_accuracy: float | None
    test_loss: float | None
    test_accuracy: float | None


@dataclass(frozen=True)
class Run:
    """A finished run. It serves wherever the path of its folder would."""

    out: Path
    device: str
    train_loss: float
    test_loss: float | None
    test_accuracy: float | None
    history: list[Epoch] = field(repr=False)
    _temporary: TemporaryFolder | None = field(default=None, repr=False, compare=False)

    def __fspath__(self) -> str:
        return str(self.out)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        if self._temporary is not None:
            self.__dict__["out"] = Path(self._temporary.path)


@dataclass(frozen=True)
class Score:
    test_loss: float
    test_accuracy: float | None


@dataclass(frozen=True)
class Study:
    """The rows of results.csv and summary.csv."""

    out: Path
    results: list[Row]
    summary: list[Row]


class Request:
    """A job's arguments, checked, in the fields that the native module reads."""

    def __init__(self, device: str, threads: int) -> None:
        check_device(device, threads)
        self.device, self.threads = device, int(threads)
        self.path: str | None = None
        self.json: bytes | None = None
        self.init: str | None = None
        self.assignments: list[bytes] = []
        self.multiplier: _native.Multiplier | None = None
        self.offered: list[_native.Multiplier] = []
        self.train: tuple[NDArray[Any], NDArray[Any]] | None = None
        self.test: tuple[NDArray[Any], NDArray[Any]] | None = None
        self.name_table: Callable[[Multiplier], str] = lambda table: table.sha256

    def read(self, name: str, source: object) -> None:
        if isinstance(source, Mapping):
            self.json = self._encode(name, source)
        else:
            self.path = path_of(name, source, "a path or a dict")

    def assign(self, changes: object) -> None:
        if not isinstance(changes, Mapping):
            raise wrong_type("set", changes, "a dict such as {'training.epochs': 3}")
        for key, value in changes.items():
            if not isinstance(key, str) or "=" in key:
                raise InputError(f"set: found the key {key!r}; write {{'training.epochs': 3}}")
            self.assignments.append(os.fsencode(f"{key}=") + self._encode("set", value))

    def _encode(self, name: str, value: object) -> bytes:
        def offer(table: Multiplier) -> str:
            self.offered.append(table._native)
            return self.name_table(table)

        return as_json(name, value, offer)


def _features(name: str, value: object) -> NDArray[Any]:
    array = real_array(name, value)
    return packed(array, np.uint8 if array.dtype == np.uint8 else np.float32)


def _samples(name: str, pair: object) -> tuple[NDArray[Any], NDArray[Any]] | None:
    if pair is None:
        return None
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        raise wrong_type(name, pair, "a pair (features, labels)")
    labels = real_array(f"{name} labels", pair[1])
    kept = np.float32 if labels.dtype == np.float32 else np.float64
    return _features(f"{name} features", pair[0]), packed(labels, kept)


def _require_kept(changes: Settings, replaced: Mapping[str, str], prefix: str = "") -> None:
    """Refuses a change to a key that an argument replaces. `replaced` names the argument."""
    for key, value in changes.items():
        path = f"{prefix}{key}".lower()
        argument = replaced.get(".".join(path.split(".")[:2]))
        if argument and value is not None:
            raise InputError(f"set: {path} would be replaced by {argument}=; keep one")
        if path == "data":  # a name alone stands for {name: ...}
            _require_kept(
                value if isinstance(value, Mapping) else {"name": value}, replaced, "data."
            )


def _request(
    model: object,
    train: object,
    test: object,
    multiplier: object,
    changes: Settings | None,
    init: object,
    device: str,
    threads: int,
    train_replaces: tuple[str, ...] = ("data.train",),
) -> Request:
    request = Request(device, threads)
    request.read("model", model)
    request.assign({} if changes is None else changes)
    request.train, request.test = _samples("train", train), _samples("test", test)
    replaced = {} if train is None else dict.fromkeys(train_replaces, "train")
    _require_kept(changes or {}, replaced | ({} if test is None else {"data.test": "test"}))
    if multiplier is not None:
        request.multiplier = native_of("multiplier", multiplier)
    if init is not None:
        path = path_of("init", init)
        request.init = os.path.join(path, "model.safetensors") if os.path.isdir(path) else path
    return request


def _or_none(value: Any) -> Any:
    return None if value == "" or (isinstance(value, float) and math.isnan(value)) else value


def _cell(value: Any) -> Any:
    return _or_none(os.fsdecode(value) if isinstance(value, bytes) else value)


def rows_of(rows: Iterable[Mapping[bytes, object]]) -> list[Row]:
    return [{os.fsdecode(column): _cell(cell) for column, cell in row.items()} for row in rows]


def aligned(table: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in table)


def save_whole(path: Path, write: Callable[[IO[bytes]], object]) -> None:
    """A file of this name stays until its successor is on the disk."""
    try:
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            with open(Path(scratch, path.name), "wb") as file:
                write(file)
                file.flush()
                os.fsync(file.fileno())
            os.replace(file.name, path)
    except (OSError, RuntimeError) as error:  # torch.save turns the first into the second
        raise Error(f"{path}: cannot be written: {error}") from None


def train(
    model: PathLike | Settings,
    out: PathLike | None = None,
    *,
    train: Samples | None = None,
    test: Samples | None = None,
    multiplier: MultiplierLike | None = None,
    set: Settings | None = None,
    init: PathLike | None = None,
    resume: bool = False,
    on_epoch: Callable[[Epoch], object] | None = None,
    device: str = "auto",
    threads: int = 0,
) -> Run:
    """Trains a model file, or a dict of the same keys, as `approxnn train` does.

    `train` takes the place of all the model's data, and `test` of its test data. Without `out`
    the run is in a temporary folder, which lasts as long as the result. Ctrl-C saves a checkpoint.
    """
    all_data = "data.name", "data.train", "data.test"
    request = _request(model, train, test, multiplier, set, init, device, threads, all_data)
    if on_epoch is not None and not callable(on_epoch):
        raise wrong_type("on_epoch", on_epoch, "a function")
    if resume and out is None:
        raise InputError("resume: needs out, the folder of the run to go on with")
    temporary = TemporaryFolder() if out is None else None
    folder = temporary.path if temporary else path_of("out", out)

    def report(fields: tuple[float, ...]) -> None:
        if on_epoch is not None:
            on_epoch(Epoch(*map(_or_none, fields)))

    used, epochs = _native.train(request, folder, bool(resume), report)
    history = [Epoch(*map(_or_none, fields)) for fields in epochs]
    last = history[-1]
    scores = last.train_loss, last.test_loss, last.test_accuracy
    return Run(Path(folder).absolute(), used, *scores, history, temporary)


def evaluate(
    model: PathLike | Settings,
    test: Samples | None = None,
    *,
    train: Samples | None = None,
    multiplier: MultiplierLike | None = None,
    set: Settings | None = None,
    init: PathLike | None = None,
    device: str = "auto",
    threads: int = 0,
) -> Score:
    """Scores a run, or a model with the weights in `init`, on `test` or else its own test data.

    `train` stands for the training data where that is needed: to calibrate an integer table that
    is new to the weights, or to standardise features for a model that is not a run.
    """
    request = _request(model, train, test, multiplier, set, init, device, threads)
    loss, accuracy = _native.evaluate(request)
    return Score(loss, _or_none(accuracy))


def predict(
    model: PathLike | Settings,
    features: ArrayLike | PathLike,
    *,
    train: Samples | None = None,
    multiplier: MultiplierLike | None = None,
    set: Settings | None = None,
    init: PathLike | None = None,
    device: str = "auto",
    threads: int = 0,
) -> NDArray[np.float32]:
    """The last layer's outputs for an array or a file of samples. The rest is as in `evaluate`."""
    request = _request(model, train, None, multiplier, set, init, device, threads)
    if isinstance(features, str | os.PathLike):
        return _native.predict(request, path_of("features", features))
    return _native.predict(request, _features("features", features))


def study(
    study: PathLike | Settings,
    out: PathLike,
    *,
    train: Samples | None = None,
    test: Samples | None = None,
    device: str = "auto",
    threads: int = 0,
) -> Study:
    """Runs a study file, or a dict of the same keys, as `approxnn study` does.

    Arrays and tables from memory are saved under `out/inputs`, so that its runs can be opened.
    """
    request = Request(device, threads)
    folder = Path(path_of("out", out)).absolute()

    def place(name: str) -> Path:
        try:
            (folder / "inputs").mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"out: cannot be made a folder: {error}") from None
        return folder / "inputs" / name

    def save_table(table: Multiplier) -> str:
        name = hashlib.sha256(f"{table!r}{table.sha256}".encode()).hexdigest()[:16]
        path = place(name + (".yaml" if table.kind == "unit" else ".lut"))
        table.save(path)
        return str(path)

    def save_array(array: NDArray[Any]) -> Path:
        digest = hashlib.sha256(f"{array.dtype}{array.shape}".encode())
        digest.update(array.reshape(-1).data)
        path = place(digest.hexdigest()[:16] + ".npy")
        save_whole(path, lambda file: np.save(file, array))
        return path

    given = {"train": _samples("train", train), "test": _samples("test", test)}
    request.name_table = save_table
    request.read("study", study)
    if train is not None:
        request.assign({"data.name": None, "data.test": None})
    for name, pair in given.items():
        if pair is not None:
            files = {"features": save_array(pair[0]), "labels": save_array(pair[1])}
            request.assign({f"data.{name}": files})
    results, summary = map(rows_of, _native.study(request, str(folder)))
    return Study(folder, results, summary)
