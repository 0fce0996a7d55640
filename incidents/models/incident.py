from django.db import models
from django.urls import reverse

from diagnosis.facts.layer import Layer
from diagnosis.table import LayerState
from incidents.models.people import Team, User

UNTITLED = "Untitled incident"


class Mark(models.TextChoices):
    REHEARSAL = "rehearsal"
    HARDWARE_VALIDATED = "hardware-validated", "Hardware-validated"


class ReportingMode(models.TextChoices):
    WHOLE = "whole", "Whole GPU"
    MIG = "mig", "MIG"
    TIME_SLICED = "time-sliced", "Time-sliced"
    MPS = "mps", "MPS"
    VGPU = "vgpu", "vGPU"


class Severity(models.TextChoices):
    CRITICAL = "critical"
    HIGH = "high"
    MEDIUM = "medium"
    LOW = "low"


class Incident(models.Model):
    class State(models.TextChoices):
        INVESTIGATING = "investigating"
        IN_REVIEW = "in-review", "In review"
        CHANGES_REQUESTED = "changes-requested", "Changes requested"
        SIGNED_OFF = "signed-off", "Signed off"
        CLOSED = "closed"

    team = models.ForeignKey(Team, models.PROTECT, related_name="incidents")
    opened_by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    opened_at = models.DateTimeField(auto_now_add=True)
    updated_at = models.DateTimeField(auto_now_add=True)
    state = models.CharField(max_length=20, choices=State, default=State.INVESTIGATING)
    duplicate_of = models.ForeignKey("self", models.PROTECT, null=True, related_name="duplicates")
    revision = models.PositiveIntegerField(default=0)
    # That of the sign-off of this very revision.
    mark = models.CharField(max_length=20, choices=Mark, blank=True)

    # What people wrote, and the revision at which they last changed it.
    given_title = models.TextField(blank=True)
    symptom = models.TextField(blank=True)
    window_start = models.DateTimeField(null=True, blank=True)
    window_end = models.DateTimeField(null=True, blank=True)
    severity = models.CharField(max_length=20, choices=Severity, blank=True)
    details_revision = models.PositiveIntegerField(default=0)

    # The record, which adds to what the evidence and its attestations say.
    node = models.TextField(blank=True)
    gpu = models.TextField(blank=True)
    is_gpu_missing = models.BooleanField(default=False)
    workload = models.TextField(blank=True)
    reporting_mode = models.CharField(max_length=20, choices=ReportingMode, blank=True)
    recovery = models.TextField(blank=True)
    recovery_evidence = models.ForeignKey("Evidence", models.SET_NULL, null=True, related_name="+")
    record_revision = models.PositiveIntegerField(default=0)

    # Derived from the rows by `actions.summary`, so that a list reads no rows.
    proposed_title = models.TextField(blank=True)
    layers = models.JSONField(default=dict)

    # The end of the hash chain, so that dropping the last events shows too.
    event_count = models.PositiveIntegerField(default=0)
    last_event_hash = models.CharField(max_length=64, blank=True)
    # Of the details, the record and the rows, as the last revision left them.
    content_sha256 = models.CharField(max_length=64, blank=True)

    class Meta:
        indexes = (
            models.Index(fields=["team", "state", "-updated_at"]),
            models.Index(fields=["-updated_at", "-id"], name="latest_incidents"),
        )

    def __str__(self) -> str:
        return f"#{self.pk} {self.title}"

    def get_absolute_url(self) -> str:
        return reverse("incident", args=[self.pk])

    @property
    def title(self) -> str:
        return self.given_title or self.proposed_title or UNTITLED

    @property
    def is_finished(self) -> bool:
        return self.state in FINISHED

    @property
    def layer_states(self) -> dict[Layer, LayerState]:
        return {layer: LayerState(self.layers.get(layer, LayerState.UNKNOWN)) for layer in Layer}


FINISHED = (Incident.State.SIGNED_OFF, Incident.State.CLOSED)


class IncidentNode(models.Model):
    """A node that the incident's rows or GPUs name. Derived, so that a list can filter by it."""

    incident = models.ForeignKey(Incident, models.CASCADE, related_name="nodes")
    name = models.CharField(max_length=253, db_index=True)

    def __str__(self) -> str:
        return self.name


class Assessment(models.Model):
    """The latest diagnosis apart from its rows, in the shapes of the engine's JSON output."""

    incident = models.OneToOneField(Incident, models.CASCADE, primary_key=True)
    engine_version = models.CharField(max_length=100)
    next_check = models.JSONField(null=True)
    cleared_by = models.JSONField(default=dict)
    gpus = models.JSONField(default=list)
    readings = models.JSONField(default=list)
    notes = models.JSONField(default=list)
    differences = models.JSONField(default=list)
    charts = models.JSONField(default=list)
    xids = models.JSONField(default=list)

    def __str__(self) -> str:
        return f"Assessment of incident {self.pk}"


class ChartData(models.Model):
    """The points of an assessment's charts, which only the drawing needs."""

    incident = models.OneToOneField(Incident, models.CASCADE, primary_key=True)
    lines = models.JSONField()
    markers = models.JSONField()

    def __str__(self) -> str:
        return f"Chart data of incident {self.pk}"
