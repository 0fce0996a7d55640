"""`sixlayer serve`: the web server and a worker, on one machine."""

import argparse
import os
import signal
import sys
import threading
from collections.abc import Callable

from incidents.cli.startup import open_site
from incidents.site import DEFAULT_PORT

HOST = "127.0.0.1"
WEB_SERVER = (
    *("granian", "incidents.site.wsgi:application", "--interface", "wsgi", "--host", HOST),
    *("--blocking-threads", "8", "--backpressure", "256", "--respawn-failed-workers"),
    *("--workers-kill-timeout", "3", "--log-level", "error"),
)
WORKER = (
    *("celery", "--quiet", "--app", "incidents.site.celery", "worker"),
    *("--pool", "threads", "--concurrency", "4"),
    *("--without-gossip", "--without-mingle", "--without-heartbeat"),
)


def register(add_parser: Callable[..., argparse.ArgumentParser]) -> None:
    parser = add_parser("serve", help=f"run the workbench on {HOST}")
    parser.add_argument("--port", type=int, default=DEFAULT_PORT, metavar="N")
    parser.add_argument("--demo", action="store_true", help="add a few synthetic incidents")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    from incidents.site.supervisor import Child

    _require_free_port(args.port)
    if os.geteuid() == 0:
        print("sixlayer: running as root; an ordinary account is safer.", file=sys.stderr)
    open_site()
    greeting = _prepare(args.port, demo=args.demo)

    stopping = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: stopping.set())
    web = Child("web server", *WEB_SERVER, "--port", str(args.port))
    children = (web, Child("worker", *WORKER))
    try:
        while not _is_healthy(args.port):
            if not web.is_running:
                raise SystemExit("sixlayer: the web server did not start.")
            if stopping.wait(0.1):
                return 0
        print(greeting, flush=True)
        while not stopping.wait(2):
            for child in children:
                if not child.is_running:
                    print(f"The {child.name} stopped; starting it again.", file=sys.stderr)
                    child.restart()
        print("Stopping. Unfinished work resumes at the next start.", file=sys.stderr)
    finally:
        for child in children:
            child.ask_to_stop()
        for child in children:
            child.reap()
    return 0


def _prepare(port: int, *, demo: bool) -> str:
    """Make a new site usable, and say how to get in."""
    import shlex

    from django.conf import settings
    from django.db import connections

    from incidents.actions.people import first_membership, issue_sign_in_token
    from incidents.demo import add_demo_incidents
    from incidents.site.address import remember_port, sign_in_url, site_url

    remember_port(port)
    first = first_membership()
    if demo:
        add_demo_incidents(first.team)
    if first.user.last_login:
        command = [sys.argv[0], "user", "add", first.user.username, "--team", first.team.name]
        way_in = f"For a new sign-in link: {shlex.join([*command, '--role', first.role])}"
    else:
        link = sign_in_url(issue_sign_in_token(first.user))
        way_in = f"Sign in as {first.user} with this one-time link:\n\n  {link}\n"
    connections.close_all()
    return f"Sixlayer is serving {site_url()} from {settings.SIXLAYER_HOME}\n{way_in}"


def _require_free_port(port: int) -> None:
    import socket

    if not 0 < port < 2**16:
        raise SystemExit("sixlayer: --port must be between 1 and 65535.")
    # Granian sets SO_REUSEPORT, so it would share the port with another site and say nothing.
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        raise SystemExit(
            f"sixlayer: cannot listen on port {port}: {error.strerror}. Choose one with --port."
        ) from None


def _is_healthy(port: int) -> bool:
    from contextlib import closing
    from http.client import HTTPConnection, HTTPException

    try:
        with closing(HTTPConnection(HOST, port, timeout=5)) as connection:
            connection.request("GET", "/healthz")
            return connection.getresponse().status == 200
    except (OSError, HTTPException):
        return False
