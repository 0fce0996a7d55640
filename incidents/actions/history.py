"""Locks an incident and appends to its hash chain."""

import secrets
from collections.abc import Sequence
from typing import Any

from django.utils import timezone

from incidents.actions.indexing import index_for_search
from incidents.actions.refusals import Refused, Stale
from incidents.models import Event, EventPayload, Incident, User
from incidents.reports.integrity import content_digest


def lock(incident: Incident) -> None:
    """Reload the incident and hold it until the transaction ends. Every write starts here."""
    incident.refresh_from_db(from_queryset=Incident.objects.select_for_update(no_key=True))


def lock_unfinished(incident: Incident) -> None:
    lock(incident)
    if incident.is_finished:
        state = incident.get_state_display().lower()
        raise Refused(f"This incident is {state}. Reopen it to change it.")


def lock_at(incident: Incident, revision: int) -> None:
    lock(incident)
    if incident.revision != revision:
        raise Stale(incident.revision)


def lock_unclosed(incident: Incident) -> None:
    """For a person's work, which lands even on a signed incident, and then takes its mark away."""
    lock(incident)
    if incident.state == Incident.State.CLOSED:
        raise Refused("This incident is closed. Reopen it to change it.")


def record(incident: Incident, kind: Event.Kind, actor: User | None, **data: Any) -> None:
    record_many(incident, kind, actor, [data])


def remark(incident: Incident, kind: Event.Kind, actor: User | None, **data: Any) -> None:
    """For what changes neither the evidence nor the table, and so leaves the revision alone."""
    _append(incident, kind, actor, [data])


def record_many(
    incident: Incident, kind: Event.Kind, actor: User | None, data: Sequence[dict[str, Any]]
) -> None:
    """Append one event for each of `data`, as one new revision, and save the locked incident."""
    if data:
        incident.revision += 1
        incident.mark, incident.content_sha256 = "", content_digest(incident)
        if incident.state == Incident.State.SIGNED_OFF:
            incident.state = Incident.State.INVESTIGATING
        _append(incident, kind, actor, data)
        index_for_search(incident)


def _append(
    incident: Incident, kind: Event.Kind, actor: User | None, data: Sequence[dict[str, Any]]
) -> None:
    incident.updated_at = timezone.now()
    payloads = [EventPayload(salt=secrets.token_hex(16), data=item) for item in data]
    for payload in payloads:
        incident.event_count += 1
        payload.event = event = Event(
            incident=incident,
            sequence=incident.event_count,
            kind=kind,
            at=incident.updated_at,
            revision=incident.revision,
            actor=actor,
            actor_name=actor.username if actor else "",
            payload_digest=payload.compute_digest(),
            previous_hash=incident.last_event_hash,
        )
        event.hash = incident.last_event_hash = event.compute_hash()
    Event.objects.bulk_create((payload.event for payload in payloads), batch_size=1000)
    EventPayload.objects.bulk_create(payloads, batch_size=1000)
    incident.save()
