"""The history with one entry per action, so that a bundle's files take one line."""

from dataclasses import dataclass

from django.db.models import Count, Min

from incidents.models import Event, Incident


@dataclass(frozen=True, slots=True)
class Entry:
    event: Event
    others: int

    @property
    def row_id(self) -> int | None:
        return (self.event.data or {}).get("row")

    @property
    def said(self) -> list[str]:
        """A person's words at the time, which a later edit may have replaced."""
        data = self.event.data or {}
        texts = [data.get(key) for key in ("title", "symptom", "text", "reason")]
        stated = ", ".join((data.get("attestation") or {}).values())
        return [text for text in (*texts, *data.get("texts", {}).values(), stated) if text]


def timeline(incident: Incident, limit: int | None) -> list[Entry]:
    """Newest first."""
    actions = incident.events.values("at", "kind").annotate(first=Min("pk"), size=Count("pk"))
    sizes = {each["first"]: each["size"] for each in actions.order_by("-first")[:limit]}
    events = incident.events.filter(pk__in=sizes).select_related("payload").order_by("-sequence")
    return [Entry(event, sizes[event.pk] - 1) for event in events]
