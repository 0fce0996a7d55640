"""The Celery application. A message only names a job; the job's state is its database row."""

import logging
import os
import sqlite3
import warnings
from contextlib import closing, suppress
from typing import Any

from celery import Celery, bootsteps
from django.conf import settings
from django.db import connections
from kombu.exceptions import OperationalError
from sqlalchemy.exc import SQLAlchemyError

from incidents.site import SETTINGS_MODULE

os.environ.setdefault("DJANGO_SETTINGS_MODULE", SETTINGS_MODULE)

logger = logging.getLogger(__name__)

SWEEP_SECONDS = 10

# It advises an option that `sixlayer serve` does not have; `serve` warns in its own words.
warnings.filterwarnings("ignore", "You're running the worker with superuser privileges")

app = Celery("sixlayer", include=["incidents.tasks"])
app.config_from_object("django.conf:settings", namespace="CELERY")


def send(task: str, row_id: int) -> None:
    try:
        app.send_task(f"incidents.tasks.{task}", [row_id])
    except (OperationalError, SQLAlchemyError):
        logger.warning("The broker cannot be reached; %s %d waits for a sweep.", task, row_id)


class Sweeper(bootsteps.StartStopStep):
    """Sweeps from the worker's own timer, so it needs neither the broker nor a beat process."""

    requires = ("celery.worker.components:Timer",)

    def start(self, parent: Any) -> None:
        from kombu.transport.sqlalchemy import Transport

        # As a transport option this would be passed on to SQLAlchemy, which rejects it.
        Transport.polling_interval = 0.2
        parent.timer.call_after(0, self.sweep)
        parent.timer.call_repeatedly(SWEEP_SECONDS, self.sweep)

    def sweep(self) -> None:
        from incidents.actions import jobs

        try:
            jobs.sweep()
            _prune_local_broker()
        except Exception:
            logger.exception("The sweep failed; the next one will try again.")
        finally:
            connections.close_all()  # so that a restarted database is found again


app.steps["worker"].add(Sweeper)


def _prune_local_broker() -> None:
    """The SQLite transport hides delivered messages and never deletes them."""
    if settings.CELERY_BROKER_URL.endswith(str(settings.SIXLAYER_LOCAL_BROKER)):
        broker = sqlite3.connect(settings.SIXLAYER_LOCAL_BROKER, isolation_level=None)
        # The table is missing until the worker has connected once.
        with closing(broker), suppress(sqlite3.OperationalError):
            broker.execute("DELETE FROM kombu_message WHERE NOT visible")
