from collections.abc import Iterable
from dataclasses import dataclass

from diagnosis.readers import Contents


@dataclass(frozen=True)
class Source:
    """One file of an incident, already read."""

    id: str
    name: str
    sha256: str
    redactions: int
    contents: Contents
    # Where a person says it was taken. What the file or its path says comes first.
    host: str | None = None


def in_order(sources: Iterable[Source]) -> list[Source]:
    """The order in which files were supplied must never change the result."""
    return sorted(sources, key=lambda source: (source.name, source.sha256, source.id))
