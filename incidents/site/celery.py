"""The Celery application. A message only names a job; the job's state is its database row."""

import logging
import os
import sqlite3
import threading
import time
import warnings
from contextlib import closing, suppress
from typing import Any

from celery import Celery, bootsteps, signals
from django.conf import settings
from django.db import connections
from kombu.exceptions import OperationalError
from redis import RedisError
from sqlalchemy.exc import SQLAlchemyError

from incidents.site import SETTINGS_MODULE
from incidents.site.outages import is_outage

os.environ.setdefault("DJANGO_SETTINGS_MODULE", SETTINGS_MODULE)

logger = logging.getLogger(__name__)

SWEEP_SECONDS = 10
BROKER_REST_SECONDS = 3

# It advises an option that `sixlayer serve` does not have; `serve` warns in its own words.
warnings.filterwarnings("ignore", "You're running the worker with superuser privileges")

app = Celery("sixlayer", include=["incidents.tasks"])
app.config_from_object("django.conf:settings", namespace="CELERY")


_broker_failed_at = float("-inf")


def send(task: str, row_id: int) -> None:
    global _broker_failed_at
    # A broker that hangs would otherwise cost its timeout for every message.
    if time.monotonic() - _broker_failed_at < BROKER_REST_SECONDS:
        return
    try:
        app.send_task(f"incidents.tasks.{task}", [row_id])
    except (OperationalError, RedisError, SQLAlchemyError):
        _broker_failed_at = time.monotonic()
        logger.warning("The broker cannot be reached; %s %d waits for a sweep.", task, row_id)


@signals.setup_logging.connect
def _keep_djangos_logging(**_: object) -> None:
    """Celery sets up its own unless someone listens."""


@signals.worker_shutting_down.connect
def _hand_jobs_back(**_: object) -> None:
    from incidents.actions import jobs

    # Not here: this is a signal handler, which may have interrupted a query.
    threading.Thread(target=jobs.stop).start()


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
        from incidents.site import health

        try:
            jobs.sweep()
            health.beat()
            _prune_local_broker()
        except Exception as error:
            logger.error(
                "The sweep failed with %s; the next one will try again.",
                type(error).__name__,
                exc_info=not is_outage(error),
            )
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
