"""An SB3 model's `.zip`, made to open without rlsuite and to name no folder of this machine."""

import base64
import io
import json
import pickle
import pickletools
import sys
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath

import cloudpickle
from stable_baselines3 import HerReplayBuffer
from stable_baselines3.common.base_class import BaseAlgorithm

_TEXT_OPCODES = ("SHORT_BINUNICODE", "BINUNICODE")


@contextmanager
def _our_classes_by_value() -> Iterator[None]:
    cloudpickle.register_pickle_by_value(package := sys.modules["rlsuite.agents"])
    try:
        yield
    finally:
        cloudpickle.unregister_pickle_by_value(package)


def _without_folders(pickled: bytes) -> bytes:
    """Code that is pickled by value names its source file. Only the file's own name is kept."""
    operations = list(pickletools.genops(pickled))
    ends = [start for _, _, start in operations[1:]] + [len(pickled)]
    rewritten = []
    for (opcode, argument, start), end in zip(operations, ends, strict=True):
        if opcode.name in _TEXT_OPCODES and _is_source_file(str(argument)):
            name = PurePath(str(argument)).name.encode()
            rewritten.append(pickle.BINUNICODE + len(name).to_bytes(4, "little") + name)
        elif opcode.name != "FRAME":  # frames are optional, and hold the old lengths
            rewritten.append(pickled[start:end])
    return b"".join(rewritten)


def _is_source_file(text: str) -> bool:
    return text.endswith(".py") and PurePath(text).is_absolute()


def _portable(data: bytes) -> str:
    """Beside each pickle, SB3 lists the object's attributes for people to read. Those go too."""
    document = json.loads(data)
    for key, value in document.items():
        if isinstance(value, dict) and ":serialized:" in value:
            pickled = _without_folders(base64.b64decode(value[":serialized:"]))
            text = base64.b64encode(pickled).decode()
            document[key] = {":type:": value[":type:"], ":serialized:": text}
    return json.dumps(document, indent=4)


def write_zip(model: BaseAlgorithm, path: Path) -> None:
    # SB3 would refuse to load a model with this buffer unless it were given an env.
    relabels = isinstance(getattr(model, "replay_buffer", None), HerReplayBuffer)
    left_out = ["replay_buffer_class", "replay_buffer_kwargs"] if relabels else []
    saved = io.BytesIO()
    with _our_classes_by_value():
        model.save(saved, exclude=left_out)
    with zipfile.ZipFile(saved) as source, zipfile.ZipFile(path, "x") as target:
        for name in source.namelist():
            contents = source.read(name)
            target.writestr(name, _portable(contents) if name == "data" else contents)
