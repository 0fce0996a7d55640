"""Replaces secrets with numbered stand-ins and keeps every line where it was.

An error here stops the intake: no path hands on text that was not scanned.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import re2

from diagnosis.intake.decoding import clean, plain_spaces
from diagnosis.intake.secret_columns import SecretColumns
from diagnosis.intake.secret_values import Span
from diagnosis.intake.secrets import find_again, find_secrets

# A secret can span lines, so the end of each chunk waits for the start of the next.
_HOLD_BACK_BYTES = 64 * 1024
# A named secret is also removed where it appears bare, unless it could be an ordinary word.
_DISTINCTIVE = re.compile(rb"(?=\D*\d)(?=[^A-Za-z]*[A-Za-z])[!-~]{12,200}")
_MAX_REMEMBERED = 32
_STAND_IN = re.compile(rb"\[secret-\d+\]")


def check_pattern(pattern: str) -> None:
    """Raise ValueError, with a message for the user, unless a team may add this pattern."""
    if _compile(pattern).search(b""):
        raise ValueError("This pattern matches empty text, so it would match everywhere.")


def _compile(pattern: str) -> Any:
    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(f"(?m){pattern}".encode(), options)
    except re2.error as error:
        detail = error.args[0].decode() if isinstance(error.args[0], bytes) else error.args[0]
        raise ValueError(f"This is not a valid RE2 pattern: {detail}.") from None


def redact_text(text: str, patterns: Sequence[str] = ()) -> str:
    """Redact something short: a title, a symptom, a comment, a file name."""
    lines = clean(plain_spaces(text).encode()) + b"\n"
    return b"".join(Redactor(patterns).redact([lines])).decode(errors="replace")[:-1]


class Redactor:
    """Redacts one evidence. Equal secrets get equal stand-ins, numbered as they first appear."""

    def __init__(self, patterns: Sequence[str] = ()) -> None:
        self.count = 0
        self._patterns = [_compile(pattern) for pattern in patterns]
        self._stand_ins: dict[bytes, bytes] = {}
        self._remembered: list[bytes] = []
        self._columns: SecretColumns | None = None
        self._is_at_start = True

    def redact(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        window = b""
        for chunk in chunks:
            window += chunk
            if len(window) < 2 * _HOLD_BACK_BYTES:
                continue
            spans = self._spans(window)
            cut = window.rfind(b"\n", 0, -_HOLD_BACK_BYTES) + 1
            for span in reversed(spans):
                if span.named_at < cut < span.end:
                    cut = window.rfind(b"\n", 0, span.named_at) + 1
            if cut:
                yield self._replace(window[:cut], [span for span in spans if span.start < cut])
                window = window[cut:]
        if window:
            yield self._replace(window, self._spans(window))

    def _spans(self, text: bytes) -> list[Span]:
        known = len(self._remembered)
        spans = list(find_secrets(text, tuple(self._remembered)))
        for span in spans:
            secret = text[span.start : span.end]
            is_new = len(self._remembered) < _MAX_REMEMBERED and secret not in self._remembered
            if is_new and _DISTINCTIVE.fullmatch(secret):
                self._remembered.append(secret)
        spans += find_again(text, 0, len(text), self._remembered[known:])
        if self._is_at_start:
            self._columns, self._is_at_start = SecretColumns.of(text), False
        spans += self._columns.spans(text) if self._columns else ()
        for pattern in self._patterns:
            group = pattern.groupindex.get(b"secret", 0)
            spans += (
                Span(found.start(group), found.end(group), found.start())
                for found in pattern.finditer(text)
            )
        return _merged(span for span in spans if span.end > span.start)

    def _replace(self, text: bytes, spans: list[Span]) -> bytes:
        parts: list[bytes] = []
        position = 0
        for start, end, _ in spans:
            secret = text[start:end]
            if all(_STAND_IN.fullmatch(word) for word in secret.split()):
                continue
            new = b"[secret-%d]" % (len(self._stand_ins) + 1)
            stand_in = self._stand_ins.setdefault(secret, new)
            parts += text[position:start], _line_by_line(secret, stand_in)
            position = end
            self.count += 1
        return b"".join([*parts, text[position:]]) if parts else text


def _merged(spans: Iterable[Span]) -> list[Span]:
    merged: list[Span] = []
    for span in sorted(spans):
        if merged and span.start < merged[-1].end:
            last = merged.pop()
            span = Span(last.start, max(last.end, span.end), min(last.named_at, span.named_at))
        merged.append(span)
    return merged


def _line_by_line(secret: bytes, stand_in: bytes) -> bytes:
    """Keep the line count and the indentation, so that YAML still parses."""
    return b"\n".join(
        line[: len(line) - len(line.lstrip())] + stand_in if line.strip() else line
        for line in secret.split(b"\n")
    )
