"""The job that reads spooled uploads."""

from django.db import transaction

from incidents.actions.admitting import admit
from incidents.actions.history import lock
from incidents.actions.leases import Lease
from incidents.actions.staging import Batch, drop_staged
from incidents.models import Job, Origin, Upload


def read_uploads(lease: Lease) -> Job:
    """Return the diagnosis job that follows. Safe to repeat after a crash at any point."""
    job = lease.job
    drop_staged(job)
    uploads = list(job.uploads.all())
    total = sum(upload.size for upload in uploads) or 1
    finished = 0

    def report(_: int) -> None:
        lease.renew(min(99, 100 * (finished + stream.tell()) // total))

    batch = Batch(job.incident, job.requested_by, on_text=report, job=job)
    for upload in uploads:
        with upload.spooled.open() as stream:
            batch.read(
                upload.name,
                stream,
                origin=Origin(upload.origin),
                is_paste=upload.is_paste,
                attestation=upload.attestation,
            )
        finished += upload.size

    with transaction.atomic():
        lock(job.incident)
        lease.finish()
        admit(batch)
        discard_uploads(job)
        return job.incident.jobs.create(kind=Job.Kind.DIAGNOSE, requested_by=job.requested_by)


def discard_uploads(job: Job) -> None:
    """Remove what a finished or failed job no longer needs."""
    drop_staged(job)
    for upload in Upload.objects.filter(job=job):
        transaction.on_commit(upload.spooled.delete)
        upload.delete()
