"""Tensors of ever different sizes leave holes in glibc's heap: gigabytes, in a long run."""

import ctypes
import mmap
import platform
from pathlib import Path

_ALLOWANCE = 1_500_000_000
"""Bytes of growth. Pages that go back cost time when they are needed again, so this is generous."""
_STATISTICS = Path("/proc/self/statm")
_APPLIES = platform.libc_ver()[0] == "glibc" and _STATISTICS.exists()
_settled = 0


def _resident() -> int:
    return int(_STATISTICS.read_text().split()[1]) * mmap.PAGESIZE


def release_holes() -> None:
    """Give the holes back to the system, if the process has grown much since the last time."""
    global _settled
    if _APPLIES and _resident() > _settled + _ALLOWANCE:
        ctypes.CDLL(None).malloc_trim(0)
        _settled = _resident()
