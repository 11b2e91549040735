"""Times breakeven beside its peers, on random data, and checks every result that it times."""

import argparse
import importlib

import breakeven as be
import harness

SUITES = [
    "integers",
    "floats",
    "wide",
    "kernels",
    "arrays",
    "transfers",
    "auto",
    "measuring",
    "tuning",
    "programs",
    "files",
    "cluster",
    "accuracy",
]


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"of {', '.join(SUITES)}")
    parser.add_argument("--only", choices=["cpu", "gpu"], help="the cases of one device")
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(SUITES):
        parser.error(f"no suite is called {unknown.pop()}")

    machine = be.devices()
    cpu = machine.cpu
    print(
        f"{cpu.name}, {cpu.threads} threads, {cpu.vector_instructions}, {cpu.matrix_instructions}"
    )
    print(machine.no_gpu_reason or machine.gpus[0].name)
    for name in arguments.suites or SUITES:
        print(f"\n{name}")
        suite = importlib.import_module(name)
        if arguments.only != "cpu" and harness.has_gpu_peers():
            suite.on_gpu()
        if arguments.only != "gpu":
            suite.on_cpu()


if __name__ == "__main__":
    main()
