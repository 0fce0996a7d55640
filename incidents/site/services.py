"""The settings of the database and the broker. Without their URLs, both are SQLite files."""

import os
import re
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import dj_database_url
from django.core.exceptions import ImproperlyConfigured

from incidents.site.home import private_file

# So that a server that has silently gone away is noticed in seconds, not in a quarter of an hour.
_POSTGRESQL_DEFAULTS = {
    "connect_timeout": 5,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "application_name": "sixlayer",
}
REDIS_TIMEOUTS = {"socket_connect_timeout": 2, "socket_timeout": 3}


def database(home: Path) -> dict[str, Any]:
    if not (url := os.environ.get("DATABASE_URL")):
        return {
            "ENGINE": "django.db.backends.sqlite3",
            "NAME": private_file(home / "sixlayer.sqlite3"),
            "OPTIONS": {
                # SQLite has no row locks; this makes each transaction wait its turn instead.
                "transaction_mode": "IMMEDIATE",
                "timeout": 30,
                # Without secure_delete, purged evidence would stay in the file's free pages.
                "init_command": "PRAGMA journal_mode=WAL; PRAGMA secure_delete=ON",
            },
        }
    if not url.startswith(("postgres://", "postgresql://")):
        raise ImproperlyConfigured("DATABASE_URL must start with postgresql://, or be unset.")
    try:
        parsed = dj_database_url.parse(url, conn_max_age=60, conn_health_checks=True)
    except ValueError:
        raise ImproperlyConfigured(
            "DATABASE_URL must be a valid URL. Percent-encode its password."
        ) from None
    if not parsed["NAME"]:
        raise ImproperlyConfigured("DATABASE_URL must end with the database's name.")
    return {**parsed, "OPTIONS": _POSTGRESQL_DEFAULTS | (parsed.get("OPTIONS") or {})}


def broker(local: Path) -> tuple[str, dict[str, Any]]:
    """Its URL, and its transport's options."""
    if not (text := os.environ.get("CELERY_BROKER_URL")):
        return f"sqla+sqlite:///{private_file(local)}", {}
    try:
        url = urlsplit(text)
        is_usable = url.hostname and url.port != 0 and re.fullmatch(r"/?[0-9]*", url.path)
    except ValueError:
        is_usable = None
    if not is_usable or url.scheme not in ("redis", "rediss"):
        raise ImproperlyConfigured("CELERY_BROKER_URL must look like redis://host:6379/0")
    return text, REDIS_TIMEOUTS | {"max_retries": 0}
