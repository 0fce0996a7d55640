from incidents.models.collection import CheckRequest, Collection, Read
from incidents.models.event import Event, EventPayload
from incidents.models.evidence import CachedFacts, Chunk, Evidence, Origin, SkippedFile
from incidents.models.incident import Assessment, Incident
from incidents.models.job import Job, Upload
from incidents.models.people import Membership, RedactionPattern, Role, SignInLink, Team, User
from incidents.models.row import Cell, Column, Row, RowStatus
from incidents.models.target import Agreement, Target

__all__ = [
    "Agreement",
    "Assessment",
    "CachedFacts",
    "Cell",
    "CheckRequest",
    "Chunk",
    "Collection",
    "Column",
    "Event",
    "EventPayload",
    "Evidence",
    "Incident",
    "Job",
    "Membership",
    "Origin",
    "Read",
    "RedactionPattern",
    "Role",
    "Row",
    "RowStatus",
    "SignInLink",
    "SkippedFile",
    "Target",
    "Team",
    "Upload",
    "User",
]
