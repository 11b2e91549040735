"""The `breakeven` command of an installed wheel. It is apart so that it need not import NumPy."""

import os
import signal
import sys


def main() -> None:
    # Python ignores these, and a new program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(os.path.join(os.path.dirname(__file__), "breakeven/bin/breakeven"), sys.argv)
