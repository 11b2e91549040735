"""Matrix files as people have them, against NumPy's, pandas's and SciPy's readers and writers."""

import csv
import gzip
import io
import itertools
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import breakeven as be
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from support import DTYPES, LAYOUTS, assert_same, laid_out, random_array

WHOLE = np.array([[1, 2, 3], [4, 5, -6]])
REAL = np.array([[1.5, -0.5, 1e12], [4, np.nan, 0.25]])
NAN = np.nan
NAMES = "a header row, a label column"
GAPS = "read empty cells as NaN"


@pytest.fixture
def load(tmp_path):
    def read(content, **options):
        (tmp_path / "f").write_bytes(content.encode() if isinstance(content, str) else content)
        return be.load(tmp_path / "f", **options)

    return read


SAVED = [
    (WHOLE, "2 3\n1 2 3\n4 5 -6\n", ""),
    (WHOLE, "2 3\n1\n2 3 4\n\n5\t-6", ""),
    (WHOLE, "  1   +2\t3 # first\n% note\n4\u00a05 \u22126\n\x1a".replace("\t", " "), ""),
    (WHOLE, "1\t\t2\t\t3\n4\t\t5\t\t-6\n", ""),
    (WHOLE, "Matrix A\n2 3\n1 2 3\n4 5 -6\n", "1 title line"),
    (WHOLE, "# name: x\n# type: matrix\n# rows: 2\n# columns: 3\n 1 2 3\n 4 5 -6\n\n\n", ""),
    (WHOLE, '1, 2, 3,\n,,,\n"4", "5", "-6",\n', "1 empty row"),
    (WHOLE, "sep=|\n1|2|3\n4|5|-6\n", ""),
    (
        WHOLE,
        'Sales 2024,,,\n,,,\nshop,a,b,c\nNew York,1,2,3\n"Paris, TX",4,5,-6\n',
        "1 title line, a header row, a label column",
    ),
    (WHOLE, ",0,1,2\n0,1,2,3\n1,4,5,-6\n", "a header row, a label column"),
    (WHOLE, '"V1" "V2" "V3"\n"1" 1 2 3\n"2" 4 5 -6\n', "a header row, a label column"),
    (
        WHOLE,
        "day\tx 1\tx 2\tx 3\n2024-01-05\t1\t2\t3\n06.01.2024\t4\t5\t-6\n",
        "a header row, a label column",
    ),
    (WHOLE, "\t0\t1\t2\n0\t1\t2\t3\n1\t4\t5\t-6\n", "a header row, a label column"),
    (WHOLE, "Sample 1\t1\t2\t3\nSample 2\t4\t5\t-6\n", "a label column"),
    (WHOLE, "1 2\t3\n4 5\t-6\n", ""),
    (WHOLE, "% ours\n%%MatrixMarket\u00a0matrix array integer general\n2 3\n1\n4\n2\n5\n3\n-6", ""),
    (REAL, "1.5,-.5,1E+12\n4,NA,.25\n", ""),
    (REAL, "Höhe;b;c\n1,5;-0,5;1E+12\n4;#NV;0,25\n", "a header row"),
    (REAL, "1,5\t-,5\t1,0E+12\n4\tNaN\t0,25\n", ""),
    (REAL, '"1,5","-0,5",1E+12\n4,#N/A,"0,25"\n', ""),
    (REAL, "1.5D0 -5.0d-1 1000000000000\n4. nan 2.5e-1\n", ""),
    (WHOLE[:, :2], "2\n1 2\n4 5\n", ""),
    (WHOLE[:, :2], "2 2\n1 2\n4 5\n", ""),
    (WHOLE[:, :2], "x,y\n1,2\n4,5\n", "a header row"),
    (np.array([[5, 6], [1, 2], [3, 4]]), "5 6\n1 2\n3 4\n", ""),
    (np.array([[0, 1, 2], [3, 4, 5]]), "0,1,2\n3,4,5\n", ""),
    (np.array([[1, 2], [3, -4]]), "1,2\n3,-4\n", ""),
    (np.array([[2**63 - 1, -(2**63), 2**53 + 1]]), f"{2**63 - 1} {-(2**63)} {2**53 + 1}", ""),
    (np.array([[1e20, -0.0, 0.5]]), f"{10**20} -0 0.5", ""),
    (np.array([[7]]), "7", ""),
    (np.array([[8336817], [3979576]]), "city\tpop\nA\t8,336,817\nB\t3,979,576", NAMES),
    (np.array([[1234.56], [2345.67]]), "Name;Wert\nA;1.234,56\nB;2.345,67", NAMES),
    (np.array([[1234.5], [1234567]]), "x\n1\u00a0234,5\n1\u202f234\u202f567", "a header row"),
    (np.array([[1234, 1234567]]), "x;y\n1'234;12,34,567.0".replace(".0", ""), "a header row"),
    (np.array([[1500], [2750]]), "p\n£1,500\n£2,750", "a header row, currency signs"),
    (np.array([[1.5], [2.25]]), "x\n1,5\n2,25", "a header row"),
    (np.array([[1234, 12345], [5.5, 6]]), 'a,b\n"1,234","12,345"\n5.5,6', "a header row"),
    (np.array([[1, 2], [3, 4], [5, 6]]), ",p,q\ncount,1,2\n% share,3,4\nb,5,6", NAMES),
    (WHOLE, "id,a,b,c\n#1,1,2,3\n#2,4,5,-6", NAMES),
    (WHOLE, 'id,"a\n(m)",b,c\n"x # y",1,2,3\nx # z,4,5,-6', NAMES),
    (WHOLE, '"","n","a","b","c"\n"1","x",1,2,3\n"2","y",4,5,-6', "a header row, 2 label columns"),
    (WHOLE, "# run 7\n1,2,3 # at 9\n# 7,8,9\n4,5,-6", "3 comments"),
    (WHOLE, "\t1\t2\t3\n\t4\t5\t-6\n", ""),
    (np.array([[NAN, 0], [2, 3], [4, 5]]), "a,b\n,0\n2,3\n4,5", "a header row; " + GAPS),
    (np.array([[1, 2, NAN], [4, 5, NAN]]), "a,b,c\n1,2,\n4,5,\n", "a header row; " + GAPS),
    (np.array([[1, NAN], [NAN, NAN], [2, 3]]), "a,b\n1.0,\n,\n2.0,3.0", "a header row; " + GAPS),
    (np.array([[1], [NAN], [2]]), 'a\n1.0\n""\n2.0', "a header row; " + GAPS),
    (np.array([[True, False], [False, True]]), "True,False\nFalse,True", ""),
    (np.array([[1, 2.5], [0, 3]]), "a,b\nTRUE,2.5\nFALSE,3", "a header row"),
    (np.array([[2**64 - 1, 0]], "u8"), f"{2**64 - 1},+0", ""),
    (
        np.array([[2, 2], [3, 4], [5, 6]]),
        "# name: x\n# type: matrix\n# rows: 3\n# columns: 2\n 2 2\n 3 4\n 5 6\n",
        "",
    ),
]


@pytest.mark.parametrize(("expected", "text", "skipped"), SAVED)
def test_however_it_was_saved(load, capfd, expected, text, skipped):
    forms = [
        text.replace("\n", end).encode(encoding)
        for end in ("\n", "\r\n", "\r")
        for encoding in ("utf-8", "utf-8-sig", "utf-16")
    ]
    for content in [*forms, ("\ufeff" + text).encode("utf-16-be"), gzip.compress(forms[0])]:
        found = load(content)
        assert_same(found, expected)
        assert (np.signbit(found) == np.signbit(expected)).all()
        assert capfd.readouterr().err.partition(": skipped ")[2] == (skipped and skipped + "\n")


@pytest.mark.parametrize(
    ("text", "flag", "readings"),
    [
        ("1 2\n3 4\n", "size_line", {True: [[3, 4]], False: [[1, 2], [3, 4]]}),
        ("2 2 1 2 3 4\n", "size_line", {True: [[1, 2], [3, 4]], False: [[2, 2, 1, 2, 3, 4]]}),
        ("2 2 1\n2 3\n4", "size_line", {True: [[1, 2], [3, 4]]}),
        ("3 2\n1 2\n3 4\n", "size_line", {False: [[3, 2], [1, 2], [3, 4]]}),
        ("1\n5\n", "size_line", {True: [[5]], False: [[1], [5]]}),
        ("1,5\n2,25\n", "decimal", {".": [[1, 5], [2, 25]], ",": [[1.5], [2.25]]}),
        ("1,234\t5\t6\n7\t8\t9\n", "decimal", {",": [[1.234, 5, 6], [7, 8, 9]]}),
        ("12;1.234;5\n", "decimal", {".": [[12, 1.234, 5]]}),
        ("0,1,2\n7,8,9\n", "header", {True: [[7, 8, 9]], False: [[0, 1, 2], [7, 8, 9]]}),
        ("0\t1\t2\n7\t8\t9\n", "header", {True: [[7, 8, 9]], False: [[0, 1, 2], [7, 8, 9]]}),
        ("V1 V2\n1 5 6\n2 7 8", "header", {True: [[5, 6], [7, 8]], False: [[1, 5, 6], [2, 7, 8]]}),
        ("land,2019,2020\nFR,5,9\n", "header", {True: [[5, 9]], False: [[2019, 2020], [5, 9]]}),
        ("0\n0.64\n0.1", "header", {True: [[0.64], [0.1]], False: [[0], [0.64], [0.1]]}),
        ("0\t1\n52\t62\n96\t73", "header", {True: [[52, 62], [96, 73]]}),
        ("date,0,1\n2024-01-01,7,8\n", "header", {True: [[7, 8]], False: [[0, 1], [7, 8]]}),
        (",2,3\n4,5,6\n", "header", {True: [[5, 6]]}),
        ("2 3\n1 1\n4 5\n6 7", "size_line", {True: [[1, 1, 4], [5, 6, 7]]}),
        ("4\n1\n2\n3\n4", "size_line", {True: [[1], [2], [3], [4]]}),
        ("4\n1\n2\n3\n4", "size_line", {False: [[4], [1], [2], [3], [4]]}),
        ("Matrix A\n2 2\n1 2\n3 4", "size_line", {True: [[1, 2], [3, 4]]}),
        ('a,b\n"1,234","12,345"\n5,6', "decimal", {".": [[1234, 12345], [5, 6]]}),
        ("8,336,817\n", "delimiter", {",": [[8, 336, 817]], "none": [[8336817]]}),
        ("1 234\t5\n", "delimiter", {"tab": [[1234, 5]], " ": [[1, 234, 5]]}),
        ("a,b\n1.5,2\n,\n3,4", "empty_rows", {False: [[1.5, 2], [3, 4]]}),
        ("id,x\n7,1\nb,2\n", "labels", {True: [[1], [2]]}),
    ],
)
def test_two_likely_readings_name_the_flag(load, text, flag, readings):
    with pytest.raises(ValueError, match="--" + flag.replace("_", "-")):
        load(text)
    for choice, expected in readings.items():
        assert load(text, **{flag: choice}).tolist() == expected


def test_gaps_between_tabs_and_a_header_in_a_comment(load):
    assert_same(load("1\t\t3\n\t5\t6\n7\t8\t"), np.array([[1, NAN, 3], [NAN, 5, 6], [7, 8, NAN]]))
    assert load("a,b\n1,2\n,\n", empty_rows=True).shape == (2, 2)
    for header in (None, True):
        assert load("# a,b\n1.5,2\n3,4\n5,6", header=header).tolist() == [[1.5, 2], [3, 4], [5, 6]]


def test_a_very_wide_frame_loses_its_index(load, rng):
    pandas = pytest.importorskip("pandas")
    a = rng.integers(0, 9, (3, 150_000))
    assert_same(load(pandas.DataFrame(a).to_csv()), a)


def npy(array, **keywords):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, **keywords)
    return file.getvalue()


MARKET = "%%MatrixMarket matrix "


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "holds no numbers"),
        ("1 2 3\n4 5\n", "f:2:4: this row has 2 values but the first has 3"),
        ("1,2,3\n4,5,6,7\n", "f:2:7: this row has 4 values"),
        ("1,2,3,\n4,5,\n", "f:2:5: this row has 2 values"),
        ("a,b\n1,2\n3\n4,5\n", "f:3:2: this row has 1 value"),
        ("a,b\n1,2\n#####,4\n5,6", 'f:3:1: "#####" is not a number'),
        ("a\n1\n#####\n5", 'f:3:1: "#####" is not a number'),
        ("1 2 3\n#### 4 5\n", 'f:2:1: "####" is not a number'),
        ("a,1,2\nb,x,y\nc,3,4\n", '"x" is not a number'),
        ("a\tb\n1,23,4\t5\n", '"1,23,4" is not a number'),
        (
            "# name: a\n# type: matrix\n# rows: 2\n# columns: 2\n 1 2\n",
            "says 2 x 2, but it holds 2",
        ),
        ("about 1\t2\t3\n4\t5\t6\n", '"about 1" is not a number'),
        ("1 2 3\r\n4 5x 6", 'f:2:3: "5x" is not a number'),
        ("x 2 3\n4 5 6\n", 'f:1:1: "x" is not a number'),
        ("1O\n2\n3\n", '"1O" is not a number'),
        ("5%,1,2\n6%,3,4\n", '"5%" is not a number'),
        ("#DIV/0!,1,2\n3,4,5\n", "#DIV/0!"),
        ("1,5;2.5;3,5\n", '"2.5" is not a number'),
        ("1+2i,3,4\n", "is complex"),
        ("2 3\n1 2 3\n4 5 6 7\n", "6 values, but the file holds 7"),
        ("3\n1 2 3\n4 5 6\n", "9 values, but the file holds 6"),
        (f"-1 2 {2**63}", "f:1:6: .* out of the range of int64"),
        ("1e999", "out of the range of float64"),
        ("# name: a\n# type: matrix\n1 2 3\n# name: b\n4 5 6\n", "second variable"),
        ("# name: a\n# type: int32 matrix\n# ndims: 2\n 1 2\n 5\n 6\n", "Octave's"),
        (b"PK\x03\x04", "xlsx"),
        (b"1\x002\x00", "neither text"),
        (gzip.compress(b"1 2 3" * 99, mtime=0)[:-9], "cut short"),
        (npy(np.ones(3, complex)), "complex"),
        (npy(np.array([None])), "objects"),
        (npy(np.zeros(2, "i4,f4")), "structured"),
        (npy(np.ones(3))[:-1], "cut short"),
        (npy(np.ones(3)).replace(b"(3,), }" + b" " * 14, b"(999999999999999,), }"), "cut short"),
        (MARKET + "array complex general\n", "complex"),
        (MARKET + "array integer general\n1 2\n1\n2.5\n", 'f:4:1: "2.5" is not a whole number'),
        (MARKET + "array real symmetric\n9999999 9999999\n1\n", "but the file holds 1"),
        (MARKET + "coordinate real general\n2 2 2\n1 1 1.00\n", "2 entries, but the file holds 1"),
        (MARKET + "coordinate real general\n2 2 1\n0 1 1\n", r"f:3:1: entry \(0, 1\) lies outside"),
        (MARKET + "coordinate real general\n2 2 1\n1 1 1 1\n", "too many values"),
        (
            MARKET + f"coordinate integer general\n1 1 2\n1 1 {2**62}\n1 1 {2**62}\n",
            "more than int64",
        ),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_what_is_wrong_and_where(load, content, message):
    with pytest.raises(ValueError, match=message):
        load(content)


def test_a_size_beyond_the_memory_and_a_missing_file(load, tmp_path):
    with pytest.raises(MemoryError, match="99999999 x 99999999"):
        load(MARKET + "coordinate real general\n99999999 99999999 0\n")
    with pytest.raises(FileNotFoundError, match="absent"):
        be.load(tmp_path / "absent")


def test_what_comes_late_in_a_large_file_counts(load):
    rows = ["1;2;3"] * 500_000
    assert load("\n".join([*rows, "4;5,5;6"]))[[0, -1]].tolist() == [[1, 2, 3], [4, 5.5, 6]]
    with pytest.raises(ValueError, match="f:400001:3: "):
        load("\r\n".join([*rows[:400_000], "4;x;6", *rows, "y"]))
    with pytest.raises(ValueError, match="f:2:2: this row has 1 value"):
        load(",".join(["1"] * 100_000) + "\n1" * 1_000_000)


@settings(max_examples=400)
@given(
    hnp.arrays(st.sampled_from(DTYPES), hnp.array_shapes(min_dims=2, max_dims=2, max_side=4)),
    st.sampled_from(["txt", "csv", "tsv", "mtx", "npy"]),
    st.sampled_from(["", ".gz"]),
    st.sampled_from(LAYOUTS),
)
def test_round_trips(tmp_path_factory, array, extension, packed, layout):
    path = tmp_path_factory.getbasetemp() / f"round.{extension}{packed}"
    be.save(path, laid_out(array, layout))
    keeps_dtype = extension == "npy" or (array.dtype == "u8" and array.max() >= 2**63)
    with np.errstate(invalid="ignore"):
        expected = array if keeps_dtype else array.astype("f8" if array.dtype.kind == "f" else "i8")
    assert_same(be.load(path), expected)
    assert (np.signbit(be.load(path)) == np.signbit(expected))[expected == expected].all()


@pytest.mark.parametrize("extension", ["txt", "csv", "tsv"])
def test_a_first_row_like_names_or_a_size_reads_back(tmp_path, extension):
    for cols, start, rows in itertools.product([1, 2, 3, 200], [0, 1, 2, 100, 2020], [2, 3, 4, 5]):
        array = np.vstack([np.arange(start, start + cols), np.full((rows - 1, cols), 700)])
        be.save(tmp_path / f"a.{extension}", array)
        assert_same(be.load(tmp_path / f"a.{extension}"), array)


@pytest.mark.parametrize("dtype", ["i8", "f8"])
def test_other_libraries_read_ours_and_we_theirs(tmp_path, rng, dtype):
    pandas, scipy = pytest.importorskip("pandas"), pytest.importorskip("scipy")
    a = rng.integers(0, 2**63, (700, 301)).view(dtype)
    a[~np.isfinite(a)] = 0
    for name, read in [
        ("a.txt", lambda p: np.loadtxt(p, dtype, skiprows=1)),
        ("a.csv.gz", lambda p: np.loadtxt(p, dtype, delimiter=",")),
        ("a.npy", np.load),
        ("a.mtx", scipy.io.mmread),
    ]:
        be.save(tmp_path / name, a)
        assert_same(read(tmp_path / name), a)
    path = tmp_path / "theirs.mtx"
    for write in [
        lambda: np.savetxt(path, a, "%d" if dtype == "i8" else "%.18e", header="made by savetxt"),
        lambda: pandas.DataFrame(a).to_csv(path),
        lambda: pandas.DataFrame(a).add_prefix("x").to_csv(path, sep=";", decimal=",", index=False),
        lambda: scipy.io.mmwrite(path, a),
        lambda: scipy.io.mmwrite(path, scipy.sparse.coo_array(a)),
    ]:
        write()
        assert_same(be.load(path), a)


@pytest.mark.parametrize(("sep", "decimal"), [",.", ";.", ";,", "\t.", "\t,"])
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_NONNUMERIC, csv.QUOTE_ALL])
def test_every_table_that_pandas_labels(load, rng, sep, decimal, quoting):
    pandas = pytest.importorskip("pandas")
    for rows, cols in [(1, 3), (3, 1), (2, 2), (4, 5)]:
        indexes = [
            None,
            [f"Sample {i}" for i in range(rows)],
            pandas.date_range("2024", None, rows),
        ]
        headers = [None, [f"t {i}" for i in range(cols)]]
        whole = rng.integers(-50, 500, (rows, cols))
        for a, index, columns in itertools.product([whole, whole / 4], indexes, headers):
            frame = pandas.DataFrame(a, index, columns)
            assert_same(load(frame.to_csv(sep=sep, decimal=decimal, quoting=quoting)), a)


def test_matrix_market_symmetries_and_duplicates(load):
    assert load(MARKET + "coordinate pattern symmetric\n2 2 3\n2 1\n2 1\n2 2\n").tolist() == [
        [0, 2],
        [2, 1],
    ]
    assert load(MARKET + "coordinate real skew-symmetric\n2 2 1\n2 1 .5\n").tolist() == [
        [0, -0.5],
        [0.5, 0],
    ]
    largest = f"coordinate unsigned-integer general\n1 1 1\n1 1 {2**64 - 1}\n"
    assert load(MARKET + largest).tolist() == [[2**64 - 1]]
    assert load(MARKET + "array integer symmetric\n2 2\n1\n2\n3\n").tolist() == [[1, 2], [2, 3]]
    assert load(MARKET + "array integer skew-symmetric\n3 3\n1\n2\n3\n").tolist() == [
        [0, -1, -2],
        [1, 0, -3],
        [2, 3, 0],
    ]


@pytest.mark.parametrize("dtype", [*DTYPES, "f2", "g"])
def test_npy_in_any_version_order_and_rank(load, rng, dtype):
    wanted = {"f2": "f4", "g": "f8"}.get(dtype, dtype)
    for version, endian, shape in [
        ((1, 0), "<", (3, 4)),
        ((2, 0), ">", (2, 3, 4)),
        ((3, 0), "<", ()),
        ((1, 0), ">", (0, 2)),
    ]:
        array = random_array(rng, shape, wanted).astype(
            np.dtype(dtype).newbyteorder(endian), order="F"
        )
        for content in (npy(array, version=version), gzip.compress(npy(array))):
            assert_same(load(content), array.astype(wanted))
    every_half = np.arange(2**16, dtype="u2").view("f2")
    assert_same(load(npy(every_half)), every_half.astype("f4"))


def test_a_loaded_array_outlives_its_file(tmp_path):
    path = tmp_path / "a.npy"
    np.save(path, np.arange(9999))
    np.save(path, be.load(path)[::-1])
    mapped = be.load(path, mmap=True)
    assert str(path) in Path("/proc/self/maps").read_text()
    be.increment(mapped)
    assert be.load(path)[0] == 9998
    be.save(path, mapped[:1])
    assert (be.load(path).tolist(), mapped[-1]) == ([9999], 1)


def test_convert_and_operations_share_the_formats(command, tmp_path):
    done = command(
        "convert", "-", "-o", "a.NPY.gz", "--dtype", "int16", input="x;y;z\n1;2;3\n4;5;-6\n"
    )
    assert done.stderr == "standard input: skipped a header row\n"
    with gzip.open(tmp_path / "a.NPY.gz") as file:
        assert_same(np.load(file), WHOLE.astype("i2"))
    command("sum", "a.NPY.gz", "--axis", 0, "-o", "s.npy")
    command("matmul", "a.NPY.gz", "s.npy", "-o", "s.npy")
    assert command("convert", "s.npy").stdout == "2 1\n10 \n73 \n"
    assert command("sum", "-", "--decimal", "comma", input="1,5\n2,25").stdout == "3.75\n"
    assert (
        "does not fit uint8" in command("convert", "a.NPY.gz", "--dtype", "uint8", status=1).stderr
    )
    assert ".xlsx is not written" in command("convert", "s.npy", "-o", "s.xlsx", status=2).stderr
    np.save(tmp_path / "cube.npy", np.ones((2, 2, 2)))
    assert "only as .npy" in command("add", "cube.npy", "cube.npy", status=2).stderr
    (tmp_path / "matrix_A.txt").write_text("A\n1 1\n5\n")
    assert "must start with two whole numbers" in command("matmul", status=2).stderr


def test_a_kill_leaves_the_old_output_and_nothing_else(tmp_path, rng):
    np.save(tmp_path / "a.npy", rng.standard_normal((3000, 3000)))
    (tmp_path / "out.csv.gz").write_text("precious")
    with subprocess.Popen(
        ["breakeven", "convert", "a.npy", "-o", "out.csv.gz"], cwd=tmp_path
    ) as run:
        while "wchar: 0\n" in Path(f"/proc/{run.pid}/io").read_text():
            time.sleep(0.001)
        run.kill()
    assert run.returncode == -signal.SIGKILL
    assert (tmp_path / "out.csv.gz").read_text() == "precious"
    assert sorted(os.listdir(tmp_path)) == ["a.npy", "out.csv.gz"]


def test_public_files(shared):
    for name, facts in json.loads((shared / "matrices/expected.json").read_text()).items():
        if facts["verdict"] == "refuse":
            with pytest.raises(ValueError, match=r"complex|objects|structured|strings"):
                be.load(shared / "matrices" / name)
            continue
        array = be.load(shared / "matrices" / name)
        assert list(array.shape) == facts["shape"], name
        if facts.get("abs_sum") is not None:
            rows = np.atleast_1d(array).astype("g").reshape(len(np.atleast_1d(array)), -1).sum(1)
            for key, found in [
                ("sum", rows.sum()),
                ("row_weighted_sum", rows @ np.arange(1, len(rows) + 1)),
            ]:
                assert (
                    key not in facts
                    or abs(found - facts[key]) <= 1e-9 * len(rows) * facts["abs_sum"]
                ), name


@pytest.mark.parametrize(
    ("name", "count"), [("karate", 45), ("jagmesh7", 2016), ("bcsstk13", 342300), ("A", 11)]
)
def test_triangles(shared, name, count):
    example = Path(__file__).parents[2] / "examples/triangles.py"
    assert (
        int(
            subprocess.check_output(
                [sys.executable, example, shared / f"matrices/mtx/graphs/{name}.mtx"]
            )
        )
        == count
    )
