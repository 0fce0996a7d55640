"""Format 1 of the canonical JSON. Stored hashes and signatures depend on every argument here."""

import hashlib
import json


def canonical(data: object) -> str:
    return json.dumps(data, sort_keys=True, separators=(",", ":"), ensure_ascii=True)


def digest(data: object) -> str:
    return hashlib.sha256(canonical(data).encode()).hexdigest()
