"""Seals credentials under a key that is not in the database."""

import base64
import hashlib
import json

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.conf import settings


class KeyLost(Exception):
    """None of the site's keys opens it."""


def seal(secrets: dict[str, str]) -> bytes:
    return _keys().encrypt(json.dumps(secrets).encode())


def unseal(sealed: bytes) -> dict[str, str]:
    try:
        return dict(json.loads(_keys().decrypt(sealed)))
    except InvalidToken:
        raise KeyLost from None


def _keys() -> MultiFernet:
    digests = (hashlib.sha256(key.encode()).digest() for key in settings.SIXLAYER_CREDENTIAL_KEYS)
    return MultiFernet([Fernet(base64.urlsafe_b64encode(digest)) for digest in digests])
