"""Where people reach the site, for links that are made outside a request."""

from contextlib import suppress

from django.conf import settings
from django.urls import reverse

from incidents.site import DEFAULT_PORT
from incidents.site.home import write_lines


def remember_port(port: int) -> None:
    with suppress(OSError):  # A full disk must not keep the site from starting.
        write_lines(settings.SIXLAYER_HOME / "port", [str(port)])


def site_url() -> str:
    if settings.SIXLAYER_URL:
        return settings.SIXLAYER_URL
    last_served = settings.SIXLAYER_HOME / "port"
    port = last_served.read_text().strip() if last_served.exists() else DEFAULT_PORT
    return f"http://127.0.0.1:{port}"


def sign_in_url(token: str) -> str:
    # In the query, because Django logs the path of a refused request.
    return f"{site_url()}{reverse('sign-in')}?token={token}"
