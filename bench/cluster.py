"""breakeven.dask against Dask's own product through float64, on processes on loopback."""

import os
from typing import Any

from harness import medians, report

N = 8192


def on_cpu() -> None:
    import breakeven.dask
    import dask.array as da
    import distributed

    cores = len(os.sched_getaffinity(0))
    workers = min(4, cores)
    threads = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], str(cores // workers))
    cluster = distributed.LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        env=threads,
    )
    with cluster, distributed.Client(cluster):
        a, b = (
            da.random.default_rng().integers(0, 100, (N, N), "i4", chunks=2048).persist()
            for _ in range(2)
        )

        def product() -> Any:
            return breakeven.dask.matmul(a, b)

        def peer() -> Any:
            return (a.astype("f8") @ b.astype("f8")).astype("i4")

        assert (product()[:2048] == peer()[:2048]).all().compute()
        # Only a sum comes back, so that gathering the result is not what is timed.
        ours, theirs = medians(lambda: product().sum().compute(), lambda: peer().sum().compute())
        report(
            f"{workers} workers, {N} int32, 0..99",
            ours,
            "Dask",
            theirs,
            ratio=2,
            note="through float64",
        )


def on_gpu() -> None:
    """The workers choose their own devices."""
