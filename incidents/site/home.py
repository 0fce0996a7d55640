"""The folder that holds a site's database, secret key and spool."""

import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path


def open_home() -> Path:
    data = Path(os.environ.get("XDG_DATA_HOME") or "~/.local/share")
    home = Path(os.environ.get("SIXLAYER_HOME") or data / "sixlayer").expanduser().resolve()
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    return home


def secret_key(home: Path, name: str = "secret-key") -> str:
    path = home / name
    if not path.exists():
        # Linking a finished file lets processes that start together agree on one key.
        with tempfile.NamedTemporaryFile("w", dir=home) as draft, suppress(FileExistsError):
            draft.write(secrets.token_urlsafe(50))
            draft.flush()
            os.fsync(draft.fileno())
            os.link(draft.name, path)
    return path.read_text().strip()


def private_file(path: Path) -> Path:
    """SQLite would create the file readable by all, and its journals copy the file's mode."""
    if not path.exists():
        path.touch(mode=0o600)
    return path
