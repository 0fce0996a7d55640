"""Settings that need more than a lookup. A wrong one is named, and its value never quoted."""

import os
from typing import Any
from urllib.parse import unquote, urlsplit

from django.core.exceptions import ImproperlyConfigured

OIDC_PROVIDER = "sso"
_ROLES = ("viewer", "responder", "reviewer", "admin")
_MAIL_PORTS = {"smtp": 25, "smtp+tls": 587, "smtps": 465}
_SHORTEST_KEY = 32


def listed(variable: str) -> list[str]:
    return [part.strip() for part in os.environ.get(variable, "").split(",") if part.strip()]


def keys(variable: str) -> list[str]:
    if any(len(key) < _SHORTEST_KEY for key in listed(variable)):
        raise ImproperlyConfigured(f"{variable} must be {_SHORTEST_KEY} characters or more a key.")
    return listed(variable)


def count(variable: str, default: int) -> int:
    if not (text := os.environ.get(variable) or str(default)).isdecimal():
        raise ImproperlyConfigured(f"{variable} must be a whole number.")
    return int(text)


def email_settings() -> dict[str, Any]:
    if not (text := os.environ.get("SIXLAYER_EMAIL_URL")):
        return {}
    try:
        url = urlsplit(text)
        port = url.port or _MAIL_PORTS[url.scheme]
        if url.scheme not in _MAIL_PORTS or not url.hostname:
            raise ValueError
    except (ValueError, KeyError):
        raise ImproperlyConfigured(
            "SIXLAYER_EMAIL_URL must look like smtp+tls://user:password@mail.example.com:587"
        ) from None
    return {
        "EMAIL_HOST": url.hostname,
        "EMAIL_PORT": port,
        "EMAIL_HOST_USER": unquote(url.username or ""),
        "EMAIL_HOST_PASSWORD": unquote(url.password or ""),
        "EMAIL_USE_TLS": url.scheme == "smtp+tls",
        "EMAIL_USE_SSL": url.scheme == "smtps",
    }


def oidc_providers() -> dict[str, Any]:
    if not (issuer := os.environ.get("SIXLAYER_OIDC_ISSUER")):
        return {}
    url = urlsplit(issuer)
    # The ID token is trusted because it comes straight from the issuer, so the way must be safe.
    if url.scheme != "https" and (url.scheme, url.hostname) != ("http", "127.0.0.1"):
        raise ImproperlyConfigured("SIXLAYER_OIDC_ISSUER must start with https://")
    if not (client := os.environ.get("SIXLAYER_OIDC_CLIENT_ID")):
        raise ImproperlyConfigured("SIXLAYER_OIDC_CLIENT_ID must be set with SIXLAYER_OIDC_ISSUER.")
    scopes = ["openid", "profile", "email", *listed("SIXLAYER_OIDC_SCOPES")]
    app = {
        "provider_id": OIDC_PROVIDER,
        "name": "Single sign-on",
        "client_id": client,
        "secret": os.environ.get("SIXLAYER_OIDC_CLIENT_SECRET", ""),
        "settings": {"server_url": issuer, "oauth_pkce_enabled": True, "scope": scopes},
    }
    return {"openid_connect": {"APPS": [app]}}


def oidc_roles() -> list[tuple[str, str, str]]:
    """Each is a group, a team and a role."""
    mapped = []
    for entry in listed("SIXLAYER_OIDC_ROLES"):
        group, _, grant = entry.rpartition("=")
        team, _, role = grant.rpartition(":")
        if not group or not 0 < len(team) <= 80 or role not in _ROLES:
            raise ImproperlyConfigured("SIXLAYER_OIDC_ROLES must look like GROUP=TEAM:responder,…")
        mapped.append((group, team, role))
    return mapped
