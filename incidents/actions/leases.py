"""Who is working on a job. A lease that is not renewed lets another worker take over."""

import time
from datetime import timedelta

from django.db.models import F, Q, QuerySet
from django.utils import timezone

from incidents.models import Job

LEASE = timedelta(seconds=45)
RENEW_EVERY_SECONDS = 0.5


class LeaseLost(Exception):
    """Another worker has taken the job over, or a person has cancelled it."""


def claimable_jobs() -> QuerySet[Job]:
    is_free = Q(lease_expires_at=None) | Q(lease_expires_at__lt=timezone.now())
    return Job.objects.unfinished().filter(is_free)


class Lease:
    def __init__(self, job: Job) -> None:
        self.job = job
        self._renewed_at = time.monotonic()

    @classmethod
    def claim(cls, job_id: int) -> "Lease | None":
        job = claimable_jobs().filter(pk=job_id).select_related("incident__team").first()
        if job is None:
            return None
        still_free = claimable_jobs().filter(pk=job_id, attempt=job.attempt)
        if not still_free.update(
            state=Job.State.RUNNING,
            attempt=F("attempt") + 1,
            lease_expires_at=timezone.now() + LEASE,
            percent_done=0,
        ):
            return None
        job.attempt += 1
        return cls(job)

    def renew(self, percent_done: int = 0) -> None:
        """Cheap enough to call for every chunk."""
        if time.monotonic() - self._renewed_at >= RENEW_EVERY_SECONDS:
            self._update(lease_expires_at=timezone.now() + LEASE, percent_done=percent_done)
            self._renewed_at = time.monotonic()

    def check(self) -> None:
        """For a step that must not begin once the job has been cancelled."""
        self.renew()
        if not self._held().exists():
            raise LeaseLost

    def release(self) -> None:
        self._update(state=Job.State.QUEUED, lease_expires_at=None)

    def excuse(self, wait: timedelta = timedelta()) -> None:
        """Hand the job back without counting this attempt."""
        self._update(
            state=Job.State.QUEUED, excused=F("excused") + 1, lease_expires_at=timezone.now() + wait
        )

    def finish(self, state: Job.State = Job.State.DONE) -> None:
        """Call it in the transaction that stores the result, so the result is stored once."""
        self._update(state=state, lease_expires_at=None, finished_at=timezone.now())

    def _update(self, **fields: object) -> None:
        if not self._held().update(**fields):
            raise LeaseLost

    def _held(self) -> QuerySet[Job]:
        return Job.objects.filter(pk=self.job.pk, attempt=self.job.attempt, state=Job.State.RUNNING)
