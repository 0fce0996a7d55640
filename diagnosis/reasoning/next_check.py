"""The check for each row, and the best one to run next."""

import re
from collections import defaultdict
from collections.abc import Sequence

from diagnosis.checks.check import Check
from diagnosis.checks.workload import OWN_LOG
from diagnosis.facts.base import Output
from diagnosis.facts.catalogue import Facts, derived
from diagnosis.facts.subject import Subject
from diagnosis.reasoning.candidates import Candidate, serving_all
from diagnosis.rules.shared.platforms import platforms
from diagnosis.table import NextCheck, Status


def check_for(facts: Facts, each: Candidate) -> Check:
    """The first that fits the platform and has not been answered."""
    checks = each.cause.checks
    fitting = [
        check for check in checks if check.platform is None or check.platform in platforms(facts)
    ]
    if each.status == Status.SUPPORTED:  # The log that showed it need not be fetched again.
        fitting = [check for check in fitting if check.reader != OWN_LOG.reader]
    unanswered = [
        check for check in fitting or checks if not is_answered(facts, check, each.subject)
    ]
    return (unanswered or fitting or checks)[0]


def is_answered(facts: Facts, check: Check, subject: Subject) -> bool:
    """Part of a format, or another command's output in it, leaves the check worth running."""
    # nvidia-smi's error is its answer. Asking again would go in a circle.
    if any(
        output.command == check.command
        and bool(output.in_container) == check.manual
        and not output.subject.conflicts(subject)
        for output in _outputs(facts).get("nvidia-smi-error", [])
    ):
        return True
    asked = set(
        re.findall(
            r"[a-z][\w.-]+|(?<= )-\w\b", re.sub(r"-n \{\w+\}|\{\w+\}|sudo|\|.*", "", check.command)
        )[:3]
    )
    return any(
        not output.view.cut
        and not output.subject.conflicts(subject)
        and (not output.view.filters or "grep" in check.command)
        and (not output.command or all(word.rstrip("s") in output.command for word in asked))
        for output in _outputs(facts).get(check.reader, [])
    )


@derived
def _outputs(facts: Facts) -> dict[str, list[Output]]:
    by_format = defaultdict(list)
    for output in facts.all(Output):
        by_format[output.format].append(output)
    return by_format


def shown(check: Check, subject: Subject) -> NextCheck:
    command = check.command_for(serving_all(subject))
    return NextCheck(
        check.id, check.layer, command, check.look_for, check.runs_on.value, check.manual
    )


def best_next_check(facts: Facts, ranked: Sequence[Candidate]) -> NextCheck | None:
    """The most open weight settled for the least cost. With a supported lead, how to confirm it."""
    live = [each for each in ranked if each.status != Status.RULED_OUT and not each.explained_by]
    gain: dict[Check, float] = defaultdict(float)
    subjects: dict[Check, Subject] = {}
    for each in live:
        check = check_for(facts, each)
        is_known = each.status == Status.SUPPORTED and check.reader == OWN_LOG.reader
        if not is_known and not is_answered(facts, check, each.subject):
            subjects.setdefault(check, each.subject)
            is_lead = each is live[0] and each.status == Status.SUPPORTED
            # Squared, so that a heap of long shots does not outvote the likely causes.
            gain[check] += (10 if is_lead else each.weight) ** 2 / check.cost
    best = max(gain, key=lambda check: gain[check], default=None)
    return shown(best, subjects[best]) if best else None
