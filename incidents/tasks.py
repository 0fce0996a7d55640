"""Celery's way into the actions. A message carries a row's id and nothing else."""

from celery import shared_task

from incidents.actions import jobs, notifying, sweeps


@shared_task
def run_job(job_id: int) -> None:
    jobs.run(job_id)


@shared_task
def deliver(notification_id: int) -> None:
    notifying.deliver(notification_id)


@shared_task
def visit(visit_id: int) -> None:
    sweeps.visit(visit_id)
