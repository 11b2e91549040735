"""Random tables, saved as pandas, R, savetxt and spreadsheets do: their values, or a question."""

import csv
import io
import random
import re
from dataclasses import dataclass

import breakeven as be
import numpy as np
import pytest

pandas = pytest.importorskip("pandas")

WORDS = ["price", "x", "Höhe", "qty", "V1", "rate", "total", "alpha_2"]
LABELS = [
    "a", "New York", "Paris, TX", "% share", "#5", "# of items", "// b", "a;b", 'say "hi"', "x # y",
    "2024-01-05", "06.01.2024", "Sample 1", "18-24", "1st", "東京", "two\nlines", "it's", "-",
    "a\tb",
]  # fmt: skip
NUMBER_LIKE_LABELS = ["7", "1e3", "NA", "5%", "True", "1,5"]


@dataclass
class Frame:
    values: np.ndarray
    header: list | None
    labels: list | None

    @property
    def has_words(self):
        return self.header is not None and isinstance(self.header[0], str)


def random_frame(rng):
    rows, cols = rng.choice([1, 2, 3, 5, 70]), rng.randint(1, 3)
    most = rng.choice([4, 100, 999, 10**6, 10**9])
    digits = rng.choice([0, 0, 1, 2, 3, 6])
    least = rng.choice([0, -most])
    values = np.round(
        [[rng.uniform(least, most) for _ in range(cols)] for _ in range(rows)], digits
    )
    if rng.random() < 0.3 and rows > 1:
        # A row or a column with no value at all cannot be told from a margin.
        for row in rng.sample(range(rows), rows // 2):
            values[row, rng.randrange(cols)] = np.nan
    elif digits == 0:
        values = values.astype(int)
    header = rng.choice(
        [
            None,
            rng.sample(WORDS, cols),
            rng.sample(WORDS, cols),
            list(range(cols)),
            list(range(2019, 2019 + cols)),
        ]
    )
    labels = rng.choice([None, [rng.choice(LABELS) + "x" * (row // 2 % 3) for row in range(rows)]])
    if labels and rows >= 5:
        labels[rng.randrange(1, rows)] = rng.choice(NUMBER_LIKE_LABELS)
    return Frame(values, header, labels)


def by_pandas(rng, frame):
    sep, decimal = rng.choice([",.", ",.", ";.", ";,", "\t.", "\t,", " ."])
    has_index = bool(frame.labels or (frame.header and rng.random() < 0.5))
    labels = frame.labels and [
        name.replace("\t", " ") if sep == " " else name for name in frame.labels
    ]
    table = pandas.DataFrame(frame.values, labels, frame.header)
    table.index.name = rng.choice([None, "name"]) if frame.labels else None
    return table.to_csv(
        sep=sep,
        decimal=decimal,
        header=frame.header is not None,
        index=has_index,
        na_rep="NA" if sep == " " else "",
        quoting=rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_MINIMAL, csv.QUOTE_NONNUMERIC]),
    )


def by_r(rng, frame):
    """write.csv, write.csv2 or write.table."""
    sep, decimal, has_corner = rng.choice(
        [(",", ".", True), (";", ",", True), (" ", ".", False), ("\t", ".", False)]
    )
    labels = frame.labels or rng.choice([None, range(1, len(frame.values) + 1)])

    def quoted(name):
        return '"' + str(name).replace('"', '""' if has_corner else '\\"') + '"'

    lines = [[""] * bool(has_corner and labels) + frame.header] if frame.header else []
    lines = [[quoted(name) for name in line] for line in lines]
    for i, row in enumerate(frame.values):
        cells = ["NA" if np.isnan(x) else f"{x:.15g}".replace(".", decimal) for x in row]
        lines.append([quoted(labels[i]), *cells] if labels else cells)
    return "".join(sep.join(line) + "\n" for line in lines)


def by_savetxt(rng, frame):
    sep, file = rng.choice(" ,\t"), io.StringIO()
    style = rng.choice(["%.18e", "%d" if frame.values.dtype == int else "%.6f"])
    header = sep.join(map(str, frame.header or []))
    np.savetxt(file, frame.values, style, sep, header=header, comments=rng.choice(["# ", ""]))
    return file.getvalue()


def by_spreadsheet(rng, frame):
    sep, decimal, mark = rng.choice([",.,", "\t.,", ";,.", ";, ", ";,\u00a0", ";.'", "\t,\u202f"])
    mark, file = rng.choice([mark, ""]), io.StringIO()
    if (
        frame.values.shape[1] == 1
        and not frame.labels
        and (mark == "." or (mark == " " and not frame.header))
    ):
        mark = ""  # with no delimiter to show the locale, 1.234 is a fraction and 1 234 two numbers
    marks = str.maketrans({",": mark, ".": decimal})
    rows = [
        ["" if np.isnan(x) else f"{x:,.15g}".translate(marks) for x in row] for row in frame.values
    ]
    if frame.labels:
        rows = [[label, *row] for label, row in zip(frame.labels, rows, strict=True)]
    if frame.header:
        rows.insert(0, [rng.choice(["", "name"])] * bool(frame.labels) + frame.header)
    if frame.has_words and rng.random() < 0.3:
        rows[:0] = [["Sales 2024"] + [""] * (len(rows[0]) - 1), [""] * len(rows[0])]
    csv.writer(file, delimiter=sep).writerows(rows)
    return file.getvalue()


def has_two_readings(text):
    """Whether a mark could be between thousands."""
    return re.search(r"\d[., ]\d{3}(?!\d)", text)


@pytest.mark.parametrize("save", [by_pandas, by_r, by_savetxt, by_spreadsheet])
def test_the_same_values_or_a_question(tmp_path, save):
    rng, read = random.Random(1), 0
    for _ in range(2000):
        frame = random_frame(rng)
        text = save(rng, frame)
        (tmp_path / "f").write_bytes(text.encode())
        try:
            found, refusal = be.load(tmp_path / "f"), None
        except ValueError as error:
            refusal = str(error)
        if refusal:
            assert "add --" in refusal, text
            assert not frame.has_words or has_two_readings(text), (text, refusal)
        else:
            np.testing.assert_array_equal(found, frame.values, text)
            read += 1
    assert read > 1200
