"""Starts, runs and recovers jobs."""

from contextlib import suppress

from django.db import transaction

from incidents.actions import notifying, sweeps
from incidents.actions.collecting import collect, give_up
from incidents.actions.crashes import log_crash
from incidents.actions.diagnosing import diagnose, is_quick_to_diagnose
from incidents.actions.history import lock, lock_unfinished, record
from incidents.actions.leases import Lease, LeaseLost, claimable_jobs
from incidents.actions.uploads import discard_uploads, read_uploads
from incidents.models import Event, Incident, Job, Upload, User
from incidents.site.celery import send
from incidents.spool.files import delete_abandoned

MAX_ATTEMPTS = 3


def request_diagnosis(incident: Incident, actor: User | None) -> Job:
    """Call it in the transaction that makes the diagnosis stale, and `start` the job after it."""
    return incident.jobs.create(kind=Job.Kind.DIAGNOSE, requested_by=actor)


def diagnose_again(incident: Incident, *, actor: User) -> None:
    with transaction.atomic():
        lock_unfinished(incident)
        job = request_diagnosis(incident, actor)
    start(job)


def start(*jobs: Job) -> None:
    """Do quick work here, so that the answer comes with the response; leave the rest."""
    for job in jobs:
        if job.kind == Job.Kind.DIAGNOSE and is_quick_to_diagnose(job.incident):
            run(job.pk)
        else:
            wake_worker(job.pk)


def wake_worker(job_id: int) -> None:
    send("run_job", job_id)


def run(job_id: int) -> None:
    """Does nothing unless the job is free, so a message may arrive any number of times."""
    lease = Lease.claim(job_id)
    if lease is None:
        return
    with suppress(LeaseLost):
        if lease.job.attempt > MAX_ATTEMPTS:
            _fail(lease)  # each attempt took its worker down
        else:
            _attempt(lease)


def sweep() -> None:
    """Recover from lost messages and dead workers."""
    for job_id in list(claimable_jobs().values_list("pk", flat=True)):
        wake_worker(job_id)
    notifying.sweep()
    sweeps.keep_going()
    delete_abandoned(wanted=set(Upload.objects.values_list("spool_id", flat=True)))


def _attempt(lease: Lease) -> None:
    try:
        if lease.job.kind == Job.Kind.READ_UPLOADS:
            run(read_uploads(lease).pk)
        elif lease.job.kind == Job.Kind.COLLECT:
            for job in collect(lease):
                (run if job.kind == Job.Kind.DIAGNOSE else wake_worker)(job.pk)
        else:
            diagnose(lease)
    except LeaseLost:
        raise
    except Exception as error:
        log_crash(lease.job, error)
        if lease.job.attempt < MAX_ATTEMPTS:
            lease.release()
        else:
            _fail(lease)


@transaction.atomic
def _fail(lease: Lease) -> None:
    job = lease.job
    if job.kind == Job.Kind.COLLECT:
        give_up(lease, "It failed three times. The server's log has the error.")
        return
    lock(job.incident)
    lease.finish(Job.State.FAILED)
    files = [upload.name for upload in job.uploads.all()]
    discard_uploads(job)
    record(job.incident, Event.Kind.JOB_FAILED, None, job=job.pk, files=files)
