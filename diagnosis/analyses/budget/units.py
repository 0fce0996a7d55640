"""Sizes and counts as people type them. GB is 10^9 bytes and GiB is 2^30, always."""

import re
from fractions import Fraction

from diagnosis.analyses.bad_input import BadInput

GIB = 2**30
_BYTES = {"b": 1, "byte": 1, "bytes": 1}
for _power, _prefix in enumerate("kmgt", 1):
    _BYTES |= {f"{_prefix}b": 1000**_power, f"{_prefix}ib": 1024**_power}
    _BYTES[f"{_prefix}i"] = 1024**_power
_MULTIPLES = {"": 1, "m": 10**6, "b": 10**9, "t": 10**12}
# A comma is only ever a thousands separator here, so that 1,5 is refused and not read as 15.
_AMOUNT = re.compile(
    r"((?:[1-9]\d{0,2}(?:,\d{3}){1,5}|\d{1,18})(?:\.\d{1,9})?)\s*([a-z%]*)", re.ASCII
)


def _split(text: str, what: str, example: str) -> tuple[Fraction, str]:
    if not (found := _AMOUNT.fullmatch(text.strip().lower())):
        raise BadInput(f"{what}: cannot read {text[:40]!r}. Write it like {example}.")
    return Fraction(found[1].replace(",", "")), found[2]


def parse_size(text: str, what: str) -> int:
    amount, unit = _split(text, what, "24GiB")
    if unit in _BYTES or not amount:
        return int(amount * _BYTES.get(unit, 0))
    problem = f"the unit {unit!r} is ambiguous or unknown" if unit else f"{text} has no unit"
    raise BadInput(f"{what}: {problem}. Use GiB (2^30 bytes), GB (10^9), MiB, MB or B.")


def parse_reserve(text: str, gpu_bytes: int) -> int:
    amount, unit = _split(text, "Reserve", "10% or 2GiB")
    if amount and not unit:
        raise BadInput(f"Reserve: {text} has no unit. Write it like 10% or 2GiB.")
    reserve = int(gpu_bytes * amount / 100) if unit == "%" else parse_size(text, "Reserve")
    if reserve >= gpu_bytes:
        raise BadInput(f"Reserve: {text} leaves none of the GPU's memory.")
    return reserve


def parse_parameters(text: str, what: str) -> int:
    amount, unit = _split(text, what, "8.2B or 350M")
    if unit not in _MULTIPLES or (count := int(amount * _MULTIPLES[unit])) < 10**4:
        raise BadInput(f"{what}: {text} needs a unit. Write it like 8.2B or 350M.")
    return count


def binary_size(size: int) -> str:
    if abs(size) >= GIB // 10 or not size:
        return f"{size / GIB:,.2f} GiB"
    return f"{size / 2**20:,.1f} MiB" if abs(size) >= 2**20 else f"{size:,} bytes"


def billions(count: int) -> str:
    return f"{count / 1e9:,.0f} B" if count >= 1e11 else f"{count / 1e9:.3g} B"
