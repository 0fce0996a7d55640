"""Finds the values under a heading such as `api_key`, in a file that starts as a table."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from diagnosis.intake.secret_names import is_secret_name, is_secret_value
from diagnosis.intake.secret_values import Span

# Titles and notes may come before the headings.
_HEADING_LINES = 10
_HEADING = re.compile(rb"[\w ()/.%\[\]-]{0,60}")
_LINE = re.compile(rb"[^\n]+")
_CELLS = {
    delimiter: re.compile(
        rb'(?:^|(?<=%s)) *(?:"((?:[^"]|"")*+)"|([^%s]*))' % (delimiter, delimiter)
    )
    for delimiter in (b",", b";", b"\t")
}


@dataclass(frozen=True)
class SecretColumns:
    delimiter: bytes
    headings: tuple[bytes, ...]

    @classmethod
    def of(cls, start: bytes) -> "SecretColumns | None":
        for line in start[:16384].split(b"\n")[:_HEADING_LINES]:
            for delimiter in (each for each in _CELLS if each in line):
                names = tuple(cell.strip(b' "') for cell in line.split(delimiter))
                is_heading = all(_HEADING.fullmatch(n) and n.count(b" ") < 3 for n in names)
                if is_heading and any(map(is_secret_name, names)):
                    return cls(delimiter, names)
        return None

    def spans(self, text: bytes) -> Iterator[Span]:
        for line in _LINE.finditer(text):
            cells = list(_CELLS[self.delimiter].finditer(line[0]))
            if len(cells) != len(self.headings):
                continue
            for name, cell in zip(self.headings, cells, strict=True):
                value, (start, end) = cell[cell.lastindex or 0], cell.span(cell.lastindex or 0)
                is_timing = re.fullmatch(rb"\d+[.,]\d+", value)
                if (
                    value != name
                    and not is_timing
                    and is_secret_name(name)
                    and is_secret_value(name, value)
                ):
                    yield Span(line.start() + start, line.start() + end, line.start())
