"""Turns Python's way to describe a user's kernel into the command's."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypedDict

from . import _core
from ._report import Report

type Extents = int | str | tuple[int | str, ...]


class KernelOptions(TypedDict, total=False):
    """What tune, compare and kernels take about your own kernel. Each is like its flag."""

    kernel: str
    cpu: str
    args: Mapping[str, Any]
    """By name: an array, a number, or a text such as "len:N*N"."""
    expect: Mapping[str, Any]
    """By name: an array or a file."""
    params: Mapping[str, Iterable[object]]
    where: str | Sequence[str]
    block: Extents | list[Extents]
    """One block, such as 256 or (16, 16), or a list to try. `grid` is the same."""
    grid: Extents | list[Extents]
    shared: int | str
    include: Sequence[str | os.PathLike[str]]
    define: Mapping[str, object]
    timeout: float
    tolerance: float


def _extents(choices: Extents | list[Extents]) -> list[str]:
    return [
        "x".join(f"({part})" for part in each) if isinstance(each, tuple) else str(each)
        for each in (choices if isinstance(choices, list) else [choices])
    ]


def _in_c(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _texts_and_values(named: Mapping[str, Any]) -> tuple[list[str], list[tuple[str, Any]]]:
    texts = {name: each for name, each in named.items() if isinstance(each, str | os.PathLike)}
    values = [(name, each) for name, each in named.items() if name not in texts]
    return [f"{name}={os.fspath(each)}" for name, each in texts.items()], values


def ask_about_kernel(
    question: str,
    setup: _core._Setup,
    source: str | os.PathLike[str],
    arguments: Sequence[Any],
    size: str,
    options: KernelOptions,
) -> Report:
    if unknown := set(options) - set(KernelOptions.__annotations__):
        raise TypeError(f"{question}() got an unexpected keyword argument '{unknown.pop()}'")
    is_text = isinstance(source, str) and ("__global__" in source or "\n" in source)
    args, named = _texts_and_values(options.get("args", {}))
    expects, expected = _texts_and_values(options.get("expect", {}))
    where, include = options.get("where", []), options.get("include", [])
    fields = {
        "path": "source" if is_text else os.fspath(source),
        "text": source if is_text else None,
        "size": size,
        "kernel": options.get("kernel", ""),
        "cpu": options.get("cpu", ""),
        "args": args,
        # PyCUDA's In, Out and InOut hold their array under this name.
        "given": [("", getattr(each, "array", each)) for each in arguments] + named,
        "expects": expects,
        "expected": expected,
        "params": [
            f"{name}={','.join(map(_in_c, values))}"
            for name, values in options.get("params", {}).items()
        ],
        "where": [where] if isinstance(where, str) else list(where),
        "block": _extents(options.get("block", [])),
        "grid": _extents(options.get("grid", [])),
        "shared": str(options.get("shared", "")),
        "include": [include] if isinstance(include, str) else [os.fspath(each) for each in include],
        "define": [f"{name}={_in_c(value)}" for name, value in options.get("define", {}).items()],
        "timeout": options.get("timeout"),
        "tolerance": options.get("tolerance"),
    }
    return Report(_core._ask_about_kernel(question, setup, fields))
