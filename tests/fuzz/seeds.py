"""Writes a fuzz target's first inputs: a byte of options, then a file without its magic."""

import gzip
import io
import sys
from pathlib import Path

import numpy as np

TEXTS = [
    "2 3\n1 2 3\n4 5 -6\n",
    "2\n1 2\n3 4",
    '"","a","b"\r\n"1",1.5,NA\r\n"2",-.5,1E+12\r\n',
    "sep=;\nTitle;;\n;;\n1,5;2;3\n",
    "# name: x\n# type: matrix\n1\t2\t3 # c\n",
    ",0,1\n0,1,2\n",
    "day a b\n2024-01-05 1D3 \u22124\u00a05\n",
    "0,1,2\n7,8,9\n",
]
MARKET = [
    "coordinate real symmetric\n% c\n3 3 2\n2 1 1.5\n3 3 2\n",
    "coordinate pattern general\n2 2 1\n1 2\n",
    "coordinate integer skew-symmetric\n2 2 2\n2 1 5\n2 1 -9223372036854775807\n",
    "array integer skew-symmetric\n2 2\n4\n",
    "array real general\n1 2\n1\n2\n",
]


def npy(dtype):
    file = io.BytesIO()
    np.save(file, np.ones((2, 3), dtype, "F"))
    return file.getvalue()


seeds = {
    "text": [text.encode() for text in TEXTS] + [TEXTS[0].encode("utf-16")],
    "npy": [npy(dtype)[6:] for dtype in ("?", ">i4", "f2", "f8", "g", "u1")],
    "market": [text.encode() for text in MARKET],
    "gzip": [
        gzip.compress(data, level)[2:]
        for data in (TEXTS[0].encode(), npy("i2"))
        for level in (0, 9)
    ],
}
folder = Path(sys.argv[2])
folder.mkdir(exist_ok=True)
for number, seed in enumerate(seeds[sys.argv[1]]):
    (folder / f"seed-{number}").write_bytes(b"\0" + seed)
