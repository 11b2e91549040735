import importlib
import os
import shutil
import subprocess
from pathlib import Path

import breakeven as be
import numpy as np
import pytest
import stand_in_hardware
from hypothesis import HealthCheck, settings
from support import laid_out

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    """No test reads or replaces the user's profile."""
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


def pytest_generate_tests(metafunc):
    """`device` is each side. A test marked `simulated` also gets a GPU in host memory."""
    simulated = ["simulated"] if metafunc.definition.get_closest_marker("simulated") else []
    if metafunc.definition.get_closest_marker("large") or "place" in metafunc.fixturenames:
        simulated = []
    given = [mark.args[0] for mark in metafunc.definition.iter_markers("parametrize")]
    if "side" in metafunc.fixturenames and ("side", "kernel") not in given:
        metafunc.parametrize("side", ["cpu", *simulated, "gpu"])
    if "any_gpu" in metafunc.fixturenames:
        metafunc.parametrize("any_gpu", ["simulated", "gpu"], indirect=True)


@pytest.fixture(scope="session")
def gpu():
    if reason := be.devices().no_gpu_reason:
        if os.environ.get("BREAKEVEN_REQUIRE_GPU") == "1":
            pytest.fail(f"BREAKEVEN_REQUIRE_GPU=1, but {reason}")
        pytest.skip("needs a GPU")
    return "gpu"


@pytest.fixture
def simulated():
    stand_in_hardware.simulate(True)
    yield "gpu"
    stand_in_hardware.simulate(False)


@pytest.fixture
def any_gpu(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def device(side, request):
    return side if side == "cpu" else request.getfixturevalue(side)


@pytest.fixture(scope="session")
def cupy(gpu):
    return pytest.importorskip("cupy")


@pytest.fixture(scope="session")
def torch(gpu):
    pytest.importorskip("torch")
    return importlib.import_module("torch")


@pytest.fixture(scope="session")
def _nvcc():
    if not shutil.which(os.environ.get("CUDACXX", "nvcc")):
        pytest.skip("needs nvcc")


@pytest.fixture
def place(device, request):
    move = request.getfixturevalue("cupy").asarray if device == "gpu" else np.asarray
    return lambda array, layout: laid_out(array, layout, move)


@pytest.fixture
def rng():
    return np.random.default_rng(2024)


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).resolve().parents[3] / "shared/data"
    if not folder.is_dir():
        pytest.skip("needs the public files in ../shared/data")
    return folder


@pytest.fixture
def command(tmp_path):
    """Runs breakeven in an empty folder, and checks its exit status."""

    def run(*arguments, status=0, env=None, **keywords):
        done = subprocess.run(
            ["breakeven", *map(str, arguments)],
            cwd=tmp_path,
            capture_output=True,
            text=True,
            env={**os.environ, **(env or {})},
            **keywords,
        )
        assert done.returncode == status, done.stderr
        return done

    return run
