"""How every numba kernel is compiled."""

import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

import numba
from numba.extending import register_jitable

# One element of a structured array. Inside numba its fields are attributes.
Record: TypeAlias = Any

_Function = TypeVar("_Function", bound=Callable[..., Any])

# Kernels fill buffers that their callers own. Without numba's allocator they also skip its
# reference counting, which otherwise costs more than the work in a short function.
_OPTIONS = {"_nrt": False, "error_model": "numpy"}


def kernel(function: _Function) -> _Function:
    """Compile a function that Python calls, and cache the machine code on disk."""
    # numba only notices edits to the kernel's own file, yet bakes in what that file imports.
    folders = (Path(function.__code__.co_filename).parent, Path(__file__).with_name("pipeline"))
    function.__qualname__ += f"_{_checksum(folders):08x}"
    return cast(_Function, numba.njit(cache=True, nogil=True, **_OPTIONS)(function))


def helper(function: _Function) -> _Function:
    """Let kernels call a function. From Python it stays ordinary Python."""
    return cast(_Function, register_jitable(**_OPTIONS)(function))


@cache
def _checksum(folders: tuple[Path, ...]) -> int:
    sources = sorted({source for folder in folders for source in folder.glob("*.py")})
    return zlib.crc32(b"".join(source.read_bytes() for source in sources))
