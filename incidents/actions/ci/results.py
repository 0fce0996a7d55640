"""A run's JUnit files → its redacted tests.

XML is parsed first, since redaction would break it. Nothing leaves here unredacted.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cache

from django.core.files import File
from django.utils.text import Truncator

from diagnosis.intake import redact_text
from diagnosis.workload_files.junit import Case, read_junit
from diagnosis.workload_files.text import read_stream
from incidents.models import Team

MAX_JUNIT_BYTES = 64 * 2**20
MAX_NAME_LENGTH = 1000
# Where a name repeats, the worst stands: some plugins write a failed attempt as an empty case.
_WORST_FIRST = ("failed", "retried", "passed", "skipped")


@dataclass
class Tests:
    by_name: dict[str, Case] = field(default_factory=dict)
    # Some file was empty or stopped short.
    is_cut: bool = False
    notes: list[str] = field(default_factory=list)

    def having(self, *outcomes: str) -> list[Case]:
        return [case for case in self.by_name.values() if case.outcome in outcomes]


def read_tests(team: Team, files: Sequence["File[bytes]"], owners: Sequence[str]) -> Tests:
    tests, redacted = Tests(), cache(team.redact)
    for file in files:
        name = team.redact(file.name or "") or "JUnit"
        found = read_junit(read_stream(name, file, MAX_JUNIT_BYTES)) if file.size else None
        if not found or found.is_cut:
            tests.is_cut = True
            tests.notes.append(f"{name} stops short. Tests after its end are unknown.")
        cases = found.cases if found else []
        for case, safe in zip(cases, _names(team, cases), strict=True):
            case = replace(
                case,
                name=safe,
                owner=redacted(case.owner or _owner_of(case.name, owners))[:100],
                message=Truncator(team.redact(case.message)).chars(2000),
                output=team.redact(case.output),
            )
            if earlier := tests.by_name.get(safe):
                worst = min(earlier, case, key=lambda each: _WORST_FIRST.index(each.outcome))
                case = replace(worst, output=f"{earlier.output}\n{case.output}".strip())
            tests.by_name[safe] = case
    return tests


def _names(team: Team, cases: Sequence[Case]) -> list[str]:
    """One pass finds the few that hold a secret. Each is then redacted alone, the same each run."""
    together = redact_text("\n".join(case.name for case in cases), team.patterns).split("\n")
    return [
        (case.name if line == case.name else team.redact(case.name))[:MAX_NAME_LENGTH]
        for case, line in zip(cases, together, strict=False)
    ]


def _owner_of(test: str, owners: Sequence[str]) -> str:
    """Each is OWNER or PATTERN=OWNER. As in CODEOWNERS, the last match wins."""
    for rule in reversed(owners):
        pattern, _, owner = rule.rpartition("=")
        if not pattern or fnmatchcase(test, pattern.replace("[", "[[]")):
            return owner.strip()
    return ""
