"""The base class of every fact, and the fact types that all layers share."""

from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, TypeVar, dataclass_transform

import re2

from diagnosis.facts.moment import Moment
from diagnosis.facts.subject import Subject

T = TypeVar("T")
FACT_TYPES: dict[str, type[Any]] = {}


@dataclass_transform(frozen_default=True, kw_only_default=True, field_specifiers=(field,))
def record(cls: type[T]) -> type[T]:
    """A frozen dataclass that the fact cache can store."""
    # Letting `dataclass` generate these methods for sixty classes would slow every start.
    shared = {"__eq__": _eq, "__hash__": _hash, "__repr__": _repr}
    for name, value in (shared | {"__doc__": cls.__doc__ or cls.__name__}).items():
        setattr(cls, name, value)
    FACT_TYPES[cls.__name__] = dataclass(frozen=True, kw_only=True, eq=False, repr=False)(cls)
    return cls


def _eq(self: object, other: object) -> bool:
    return type(self) is type(other) and vars(self) == vars(other)


def _hash(self: object) -> int:
    return hash(frozenset(vars(self).items()))


def _repr(self: object) -> str:
    return f"{type(self).__name__}({vars(self)})"


@record
class Fact:
    lines: tuple[int, int]
    subject: Subject = field(default_factory=Subject)
    in_container: bool | None = None
    # True for the output of kubectl, sinfo and the like, which is not about the machine where the
    # command was typed.
    remote: bool = False
    when: Moment | None = None
    # Set when files are joined: cached facts do not know their evidence's id.
    evidence: str = ""


@record
class Event(Fact):
    """Something logged at a time. Repeats are folded into one, from `when` to `until`."""

    count: int = 1
    until: Moment | None = None
    last_lines: tuple[int, int] | None = None


@record
class Message(Event):
    """A line that matches a known message.

    `signal` is the id of the message's meaning, such as `smi.no-driver`, and is the same for every
    wording.
    """

    signal: str
    # The name of the program that printed the line, as it would start a sentence.
    speaker: str
    text: str
    values: dict[str, str] = field(default_factory=dict)

    def __getitem__(self, name: str) -> str:
        return self.values.get(name, "")


@record
class Version(Fact):
    of: str
    number: str


@record
class Variable(Fact):
    """An environment variable. A value of None means that it is known to be unset."""

    name: str
    value: str | None


@record
class View:
    """How much of a command's output was supplied: whether it was cut, and any grep filters.

    A missing line is evidence only if `would_show` is true for that line.
    """

    cut: bool = False
    filters: tuple[str, ...] = ()

    @property
    def whole(self) -> bool:
        return not self.cut and not self.filters

    def would_show(self, line: str) -> bool:
        options = re2.Options()
        options.log_errors = False
        try:
            return not self.cut and all(re2.search(f, line, options) for f in self.filters)
        except re2.error:
            return False


@record
class Listing(Fact):
    """The names in a list of modules, packages, files, pods and the like."""

    of: str
    names: tuple[str, ...]
    view: View

    def having(self, part: str) -> list[str]:
        return [name for name in self.names if part in name]

    def lacks(self, name: str) -> bool:
        return name not in self.names and self.view.would_show(name)


@record
class Output(Fact):
    """Output in a recognised format was supplied, which answers any check for that format."""

    format: str
    command: str
    view: View


@record
class Unread(Fact):
    """Lines that were not read because of a limit or a crashed reader. `reason` is for the user."""

    reason: str


@lru_cache(maxsize=1024)
def version_key(number: str) -> tuple[int, ...]:
    """`535.104.05` → (535, 104, 5), for comparing as integers."""
    found = re2.search(r"\d{1,9}(?:\.\d{1,9})*", number)
    return tuple(int(part) for part in found.group().split(".")) if found else ()
