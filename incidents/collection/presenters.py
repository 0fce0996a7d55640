"""What can be done with each next check: run it under an agreement, or ask someone who can."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from urllib.parse import urlencode

from diagnosis.checks.check import RunsOn
from diagnosis.checks.kubernetes import NODES
from diagnosis.facts.subject import Subject
from incidents.collection.planning import (
    Step,
    agreements_of,
    blocked_steps,
    default_steps,
    find_collectable_check,
    plan,
)
from incidents.collectors.scope import Focus, Invalid
from incidents.collectors.ssh.collection import NO_JOB, NO_NODE
from incidents.models import CheckRequest, Incident, RowStatus
from incidents.table.ranking import Ranking

CheckJson = dict[str, Any]


@dataclass(frozen=True)
class Offer:
    """The buttons under one next check: run it under an agreement, or ask an admin."""

    check: CheckJson
    # The hypotheses that it would help to settle.
    titles: list[str]
    request: CheckRequest | None
    # The fields of the form that runs it.
    names: dict[str, str] = field(default_factory=dict)
    steps: list[Step] = field(default_factory=list)
    # Why the check cannot be run. Empty if the team has no agreements, to avoid nagging it.
    reason: str = ""
    needs_name: bool = False
    is_outside: bool = False

    @property
    def query(self) -> str:
        return urlencode(self.names)


class Offers:
    def __init__(self, incident: Incident, ranking: Ranking) -> None:
        self.ranking = ranking
        self.agreements = agreements_of(incident.team)
        requests = incident.check_requests.select_related("marked_by")
        self.requests = {request.command: request for request in requests}
        self._made: dict[tuple[str, Subject | None], Offer] = {}

    def of(self, check: CheckJson, subject: Subject | None = None) -> Offer:
        """The offer for a check. The default subject is that of the first row that asks for it."""
        key = check["command"], subject
        if key not in self._made:
            self._made[key] = self._offer(check, subject)
        return self._made[key]

    @cached_property
    def to_request(self) -> list[Offer]:
        """The checks to ask an admin for: marked by people, or covered by no agreement."""
        wanted: dict[str, Offer] = {}
        for row in self.ranking.live:
            if check := row.effective_check:
                offer = self.of(check, row.subject)
                if offer.request or (offer.is_outside and row.status == RowStatus.OPEN):
                    wanted.setdefault(check["command"], offer)
        others = (command for command in self.requests if command not in wanted)
        return [*wanted.values(), *(self.of({"command": command}) for command in others)]

    def _offer(self, check: CheckJson, subject: Subject | None) -> Offer:
        command = check["command"]
        asking = [row for row in self.ranking.rows if row.command == command]
        live = [row for row in asking if row.counts and row.status != RowStatus.RULED_OUT]
        titles = list(dict.fromkeys(str(row).replace("`", "") for row in live))
        known = check, titles, self.requests.get(command)
        if not self.agreements or "id" not in check:
            return Offer(*known)
        if not (found := find_collectable_check(check["id"])):
            if check.get("runs_on") == RunsOn.WORKLOAD:
                why = "it enters the workload"
            else:
                why = (
                    "no collector supports it"
                    if check.get("manual")
                    else "it needs a container's name"
                )
            return Offer(*known, reason=f"{why}, so only a person may run it")
        subject = subject or next((row.subject for row in (*live, *asking)), Subject())
        names = _names(found.runs_on, subject)
        try:
            focus = Focus(**names, checks=(found.id,))  # type: ignore[arg-type]
        except Invalid:
            return Offer(
                *known, {"check": found.id}, reason="its subject needs a name", needs_name=True
            )
        steps = plan(self.agreements, focus)
        names = {name: value for name, value in names.items() if value} | {"check": found.id}
        usable = default_steps(steps)
        if usable and found == NODES and not any(s.agreement.allows_occupancy for s in usable):
            reason = "without node occupancy, a run cannot count other tenants' GPUs"
            return Offer(*known, names, usable, reason, is_outside=True)
        if usable:
            return Offer(*known, names, usable)
        if blocked := blocked_steps(steps):
            reason = "; ".join(
                f"{s.agreement.target} cannot be read: {s.obstacle}" for s in blocked
            )
            return Offer(*known, names, reason=reason, is_outside=True)
        why = next((step.why_not_covered for step in steps), None) or f"none is for {found.runs_on}"
        needs_name = why in (NO_NODE, NO_JOB)
        reason = why if needs_name else f"no agreement covers it: {why}"
        return Offer(*known, names, reason=reason, needs_name=needs_name, is_outside=not needs_name)


def _names(place: RunsOn, subject: Subject) -> dict[str, str]:
    if place == RunsOn.HOST:
        return {"node": subject.host or ""}
    if place == RunsOn.LOGIN_NODE:
        return {"slurm_job": subject.job or ""}
    pod = {"namespace": subject.namespace or "", "pod": subject.pod or ""}
    return pod if any(pod.values()) else {"node": subject.host or ""}
