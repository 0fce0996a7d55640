"""Celery's way into the actions. A message carries a row's id and nothing else."""

from celery import shared_task

from incidents.actions import jobs, notifying, retention, sweeps
from incidents.actions.leases import claimable_jobs
from incidents.models import Job
from incidents.site import lanes

LARGE_BYTES = 16 * 2**20


@shared_task
def run_job(job_id: int) -> None:
    if not (job := claimable_jobs().filter(pk=job_id).first()):
        return
    if job.kind == Job.Kind.COLLECT:
        lanes.COLLECTIONS.do(jobs.run, job_id, group=job.collection.agreement.target_id)
    else:
        is_large = jobs.bytes_to_read(job) > LARGE_BYTES
        (lanes.LARGE if is_large else lanes.SMALL).do(jobs.run, job_id)


@shared_task
def deliver(notification_id: int) -> None:
    lanes.MESSAGES.do(notifying.deliver, notification_id)


@shared_task
def visit(visit_id: int) -> None:
    lanes.VISITS.do(sweeps.visit, visit_id)


@shared_task
def expire_evidence(team_id: int) -> None:
    lanes.UPKEEP.do(retention.expire_in_team, team_id)
