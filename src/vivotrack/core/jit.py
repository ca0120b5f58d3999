"""How hot loops are compiled.

numba's cache notices edits to a kernel's own file only, so it is stamped with the kernel's whole folder. A kernel calls
helpers from that folder alone.
"""

import logging
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from pickle import UnpicklingError
from typing import Any, cast

import numba
from numba.core import caching, codegen, compiler, event

# Enough for loops to vectorise, while isnan and infinity keep their meaning.
_FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}
_OPTIONS: dict[str, Any] = {"nogil": True, "fastmath": _FAST_MATH, "error_model": "numpy", "no_cfunc_wrapper": True}
_STEP_OPTIONS: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True}


@cache
def _stamp(folder: Path) -> bytes:
    return sha256(b"".join(path.read_bytes() for path in sorted(folder.glob("*.py")))).digest()


class _Cache(caching.FunctionCache):
    """A full or failing disk costs only the time to compile again."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file._source_stamp = _stamp(Path(function.__code__.co_filename).parent)

    def load_overload(self, *arguments: Any) -> Any:
        with suppress(OSError, EOFError, UnpicklingError):
            return super().load_overload(*arguments)
        return None

    def save_overload(self, *arguments: Any) -> None:
        with suppress(OSError, EOFError, UnpicklingError):
            super().save_overload(*arguments)


class _Library(codegen.JITCodeLibrary):
    """Keeps a kernel's copies of its steps private.

    Otherwise the run that compiles calls other copies than those that are cached, and they round differently.
    """

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage.name == "linkonce_odr":
                function.linkage = "internal"
        super()._optimize_final_module()


class _Compiler(compiler.Compiler):
    def __init__(self, typing_context: Any, target_context: Any, _: None, *arguments: Any) -> None:
        library = _Library(target_context.codegen(), "kernel")
        library.enable_object_caching()
        super().__init__(typing_context, target_context, library, *arguments)


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL, and is cached on disk where that can be written."""
    compiled = numba.njit(pipeline_class=_Compiler, **_OPTIONS)(function)
    with suppress(RuntimeError):  # no folder is writable
        compiled._cache = _Cache(function)  # as enable_caching() does
    return cast(Function, compiled)


def step[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that only kernels call. It needs no Python wrapper, and so compiles sooner."""
    return cast(Function, numba.njit(**_STEP_OPTIONS)(function))


class _FirstCompilation(event.Listener):
    """Explains the first run's wait, once."""

    announced = False

    def on_start(self, compilation: event.Event) -> None:
        if not self.announced and compilation.data["dispatcher"].py_func.__module__.startswith("vivotrack."):
            self.announced = True
            logging.getLogger("vivotrack").info("Compiling the tracker for this computer; later runs skip this.")

    def on_end(self, compilation: event.Event) -> None:
        pass


event.register("numba:compile", _FirstCompilation())
