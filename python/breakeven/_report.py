"""What compare, streams and tune return."""

import json
import os
from collections.abc import Iterator
from typing import Any

from . import _core

type Record = dict[str, Any]


class Report:
    """Prints as tables, also in a notebook. Iterating gives the records of the JSON's `results`."""

    def __init__(self, report: _core._Report) -> None:
        self._report = report
        document = json.loads(report.json())
        self.machine: Record = document["machine"]
        self.results: list[Record] = document["results"]
        self.sections: list[Record] = document["sections"]

    @property
    def verdict(self) -> str:
        """A line for each question."""
        return "\n".join(section["verdict"] for section in self.sections)

    @property
    def failed(self) -> bool:
        """Whether the command would exit with status 1."""
        return any(section["failed"] for section in self.sections)

    @property
    def best(self) -> Record | None:
        """The winner among the settings of tune or streams."""
        return next((record for record in self if record.get("rank") == "best"), None)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a .json, .csv or .html file."""
        self._report.save(os.fspath(path))

    def __iter__(self) -> Iterator[Record]:
        return iter(self.results)

    def __len__(self) -> int:
        return len(self.results)

    def __getitem__(self, index: int) -> Record:
        return self.results[index]

    def __repr__(self) -> str:
        return self._report.text()

    def _repr_html_(self) -> str:
        return self._report.html_tables()
