"""The list of incidents, its filters, and what waits for one person."""

from typing import Any

from django.db.models import Exists, OuterRef, Q, QuerySet

from diagnosis.facts.subject import host_name
from incidents.access import incidents_of, teams_of
from incidents.models import (
    Comment,
    Evidence,
    Incident,
    IncidentNode,
    Origin,
    Review,
    Role,
    Row,
    RowStatus,
    User,
)
from incidents.models.incident import FINISHED

OPEN, FINISHED_STATES, ALL, UNREVIEWED = "open", "finished", "all", "unreviewed"
MAX_SEARCH_WORDS = 8
MAX_WAITING = 200


def live_rows() -> QuerySet[Row]:
    indicated = Q(is_indicated=True, decision="") & ~Q(engine_status=RowStatus.RULED_OUT)
    return Row.objects.filter(indicated | Q(decision=RowStatus.CONFIRMED))


def filtered(incidents: QuerySet[Incident], asked: dict[str, Any]) -> QuerySet[Incident]:
    """`asked` holds the fields of `FilterForm`. The layer, cause and owner are those of one row."""
    if (state := asked.get("state")) in (OPEN, FINISHED_STATES):
        incidents = incidents.filter(
            Q(state__in=FINISHED) if state != OPEN else ~Q(state__in=FINISHED)
        )
    elif state and state != ALL:
        incidents = incidents.filter(state=state)
    if mark := asked.get("mark"):
        incidents = incidents.filter(mark="" if mark == UNREVIEWED else mark)
    if severity := asked.get("severity"):
        incidents = incidents.filter(severity=severity)
    of_row = Q(**{key: asked[key] for key in ("layer", "cause") if asked.get(key)})
    if owner := asked.get("owner"):
        named = Q(cells__column="owner", cells__text__iexact=owner)
        of_row &= Q(assignee__username__iexact=owner) | Q(owner__iexact=owner) | named
    if of_row:
        incidents = incidents.filter(Exists(live_rows().filter(of_row, incident=OuterRef("pk"))))
    if node := asked.get("node"):
        incidents = incidents.filter(
            pk__in=IncidentNode.objects.filter(name=host_name(node)).values("incident")
        )
    for word in asked.get("q", "").split()[:MAX_SEARCH_WORDS]:
        incidents = incidents.filter(_holds(word))
    return incidents.order_by("-updated_at", "-pk")


def with_synthetic(incidents: QuerySet[Incident]) -> QuerySet[Incident]:
    synthetic = Evidence.objects.admitted().filter(incident=OuterRef("pk"), origin=Origin.SYNTHETIC)
    return incidents.annotate(is_synthetic=Exists(synthetic))


def waiting_for(user: User) -> dict[str, object]:
    unfinished = incidents_of(user).exclude(state__in=FINISHED)
    checks = live_rows().for_table().filter(assignee=user, decision="", incident__in=unfinished)  # type: ignore[attr-defined]
    reviews = Review.objects.select_related("incident", "requested_by", "answered_by", "asked")
    later = Review.objects.filter(incident=OuterRef("incident"), pk__gt=OuterRef("pk"))
    returned = reviews.filter(
        requested_by=user, outcome=Review.Outcome.CHANGES_REQUESTED, incident__in=unfinished
    )
    return {
        "checks": checks.select_related("incident").order_by("-incident", "rank")[:MAX_WAITING],
        "returned": returned.exclude(Exists(later))[:MAX_WAITING],
        "queue": reviews.filter(
            outcome="", incident__team__in=teams_of(user, Role.REVIEWER)
        ).order_by("pk")[:MAX_WAITING],
        "is_reviewer": teams_of(user, Role.REVIEWER).exists(),
    }


def _holds(word: str) -> Q:
    """In what people and the engine wrote. Evidence is stored compressed, and is not searched."""

    def any_of(*fields: str) -> Q:
        return Q(*(Q(**{f"{field}__icontains": word}) for field in fields), _connector=Q.OR)

    rows = live_rows().filter(
        any_of("title", "observation", "cause", "decision_reason", "cells__text")
    )
    comments = Comment.objects.filter(any_of("text"))
    found = any_of("given_title", "proposed_title", "symptom", "workload", "recovery")
    found |= Q(Exists(rows.filter(incident=OuterRef("pk")))) | Q(
        Exists(comments.filter(incident=OuterRef("pk")))
    )
    number = word.removeprefix("#")
    return found | Q(pk=int(number)) if number.isdecimal() and len(number) < 10 else found
