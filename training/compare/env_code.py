"""The source files behind a user's env, found and read without running any of them."""

import ast
import functools
import hashlib
import inspect
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib.machinery import PathFinder
from itertools import product, starmap
from pathlib import Path
from types import FunctionType
from typing import NamedTuple

_LIBRARIES = ("gymnasium", "numpy", "rlsuite", "sb3_contrib", "stable_baselines3", "torch")
_DEEPEST_DATA = 3
"""How many texts in the code may make up one path, as in `HERE / "data" / "2024" / "a.csv"`."""


class Source(NamedTuple):
    file: Path
    text: str
    """Without comments, and in one layout."""
    literals: frozenset[str]
    """Its short texts, other than those under `if __name__ == "__main__"`."""
    keywords: frozenset[str]
    """The names that its calls give their arguments."""


def short_hash(texts: Iterable[str]) -> str | None:
    joined = "".join(sorted(set(texts)))
    return hashlib.sha256(joined.encode(errors="replace")).hexdigest()[:12] if joined else None


def is_users(module: str) -> bool:
    package = module.partition(".")[0]
    return package not in _LIBRARIES and package not in sys.stdlib_module_names


def is_installed(file: Path | str) -> bool:
    return not {"site-packages", "dist-packages"}.isdisjoint(Path(file).parts)


def _is_main_guard(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.If) and ast.unparse(statement.test) == "__name__ == '__main__'"


@functools.lru_cache(maxsize=256)
def _parsed(file: Path, code: bytes) -> tuple[Source, list[ast.Import | ast.ImportFrom]]:
    """With its imports, those within functions too. Cached, as many definitions share a file."""
    tree = ast.parse(code)
    nodes = [node for each in tree.body if not _is_main_guard(each) for node in ast.walk(each)]
    constants = (each.value for each in nodes if isinstance(each, ast.Constant))
    literals = (each for each in constants if isinstance(each, str) and 0 < len(each) < 256)
    keywords = (each.arg for each in nodes if isinstance(each, ast.keyword) and each.arg)
    imports = [each for each in ast.walk(tree) if isinstance(each, ast.Import | ast.ImportFrom)]
    return Source(file, ast.unparse(tree), frozenset(literals), frozenset(keywords)), imports


def _imported(imports: list[ast.Import | ast.ImportFrom], package: list[str]) -> Iterator[str]:
    """The full names of what they may import."""
    for node in imports:
        if isinstance(node, ast.Import):
            yield from (each.name for each in node.names)
        else:
            above = package[: len(package) + 1 - node.level] if node.level else []
            module = ".".join([*above, node.module] if node.module else above)
            yield module
            yield from (f"{module}.{each.name}" for each in node.names)


def _file_of(module: str, folders: list[str]) -> Path | None:
    """`importlib.util.find_spec` would import the packages above the module."""
    origin = None
    for name in module.split("."):
        if not name or (spec := PathFinder.find_spec(name, folders)) is None:
            return None
        origin = spec.origin
        folders = [str(Path(each, name)) for each in folders if Path(each, name).is_dir()]
    return Path(origin).absolute() if origin and origin.endswith(".py") else None


def _defining_file(definition: object) -> Path | None:
    """None for what was typed at a prompt, or is compiled."""
    if isinstance(definition, type) and definition.__module__ == "__main__":
        # In a worker, `__main__` is not the script that the class came from. Its methods know.
        methods = (each for each in vars(definition).values() if isinstance(each, FunctionType))
        for method in methods:
            file = Path(method.__code__.co_filename)
            if method.__globals__.get("__name__") == "__main__" and file.is_file():
                return file
    try:
        return Path(inspect.getfile(definition))  # type: ignore[arg-type]
    except (OSError, TypeError):
        return None


@functools.cache
def sources_of(definition: object) -> list[Source]:
    """The file of a class or function, and after it the user's modules that it imports.

    Cached, so that it stays true to the code that was loaded if its files are edited.
    """
    if (first := _defining_file(definition)) is None:
        return []
    module = str(getattr(definition, "__module__", ""))
    own_package = module.partition(".")[0]
    folders = [str(Path(each).absolute()) for each in sys.path]
    waiting = [(first, module)]
    visited = {first}
    sources = []
    for file, name in waiting:
        with suppress(OSError, SyntaxError, ValueError):
            source, imports = _parsed(file, file.read_bytes())
            sources.append(source)
            package = name.split(".") if file.stem == "__init__" else name.split(".")[:-1]
            for imported in filter(is_users, _imported(imports, package)):
                found = _file_of(imported, folders)
                if found is None or found in visited:
                    continue
                if not is_installed(found) or imported.partition(".")[0] == own_package:
                    visited.add(found)
                    waiting.append((found, imported))
    return sources


def definitions_of(creator: object) -> list[object]:
    """A function, or a class and its bases, as far as they are the user's."""
    while isinstance(creator, functools.partial):
        creator = creator.func
    parts = getattr(creator, "__mro__", [creator])
    return [each for each in parts if is_users(getattr(each, "__module__", None) or "builtins")]


def files_mentioned(source: Source) -> Iterator[Path]:
    """The files that the code's texts lead to, from its own folder or the working one.

    This finds the data that was read on import, or by a library that does not open it in Python.
    """
    folders = {Path.cwd(), source.file.parent, source.file.parent.parent}
    # An f-string leaves "/a.csv" of "{HERE}/a.csv".
    texts = source.literals | {each.lstrip("/") for each in source.literals}
    texts = frozenset(each for each in texts if each.strip("/."))
    for _ in range(_DEEPEST_DATA):
        # Unlike Path's methods, these take any text, and are quick to find that it is no path.
        guesses = starmap(os.path.join, product(map(str, folders), texts))
        places = sorted(set(map(Path, filter(os.path.exists, guesses))))
        yield from filter(os.path.isfile, places)
        folders = set(filter(os.path.isdir, places))
