"""Runs the examples in the README and docs.

A page's blocks run in order, in one folder. `console` and `pycon` blocks must print what they show.
After the language, `timed` means that the output varies, `gpu` that the block needs one, `cluster`
that it starts servers, and a path that it quotes that file. `sh` blocks build and install the
project, which .ci/run does.
"""

import contextlib
import doctest
import os
import re
import signal
import socket
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = {page.name: page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}


def blocks_of(page):
    return re.findall(r"^```(\S*) ?(\S*)\n(.*?)^```$", page.read_text(), re.MULTILINE | re.DOTALL)


def run_console(text, mark):
    lines = text.splitlines()
    script = [line[2:] for line in lines if line.startswith(("$ ", "> "))]
    shown = [line for line in lines if not line.startswith(("$ ", "> "))]
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = {"SCHEDULER": "127.0.0.1", "PORT": str(free.getsockname()[1])}
    with open("printed", "w") as printed:
        shell = subprocess.Popen(
            ["bash", "-ec", "\n".join(script).replace("./dev run", "breakeven")],
            stdout=printed,
            stderr=None if mark == "cluster" else printed,
            env={**os.environ, **address},
            start_new_session=True,
        )
    try:
        assert shell.wait(300) == 0, Path("printed").read_text()
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)
    if mark not in ("timed", "gpu"):
        assert [line.rstrip() for line in Path("printed").read_text().splitlines()] == shown


def run_pycon(text, names):
    example = doctest.DocTestParser().get_doctest(text, names, "example", None, 0)
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS)
    assert runner.run(example, clear_globs=False).failed == 0
    names.update(example.globs)


@pytest.mark.usefixtures("_nvcc")
@pytest.mark.parametrize(
    ("name", "needs_gpu"),
    sorted({(name, mark == "gpu") for name in PAGES for _, mark, _ in blocks_of(PAGES[name])}),
)
def test_examples(name, needs_gpu, request, tmp_path, monkeypatch):
    if needs_gpu:
        request.getfixturevalue("gpu")
    if name == "dask.md":
        pytest.importorskip("distributed")
    monkeypatch.chdir(tmp_path)
    Path("examples").symlink_to(ROOT / "examples")
    names = {}
    for language, mark, text in blocks_of(PAGES[name]):
        if needs_gpu != (mark == "gpu"):
            continue
        if language == "console":
            run_console(text, mark)
        elif language == "pycon":
            run_pycon(text, names)
        elif language != "sh":
            assert text in (ROOT / mark).read_text()


@pytest.mark.parametrize("name", PAGES)
def test_links(name):
    for path, anchor in re.findall(r"\]\(([^):#]+)#?([^)]*)\)", PAGES[name].read_text()):
        target = PAGES[name].parent / path
        assert target.exists()
        if anchor:
            assert f"# {anchor.replace('-', ' ')}\n" in target.read_text().lower()
