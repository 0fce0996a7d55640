"""What each release stored, in a folder of its number. A released folder is never changed."""

import gzip
import json
import shutil
from pathlib import Path

FOLDER = Path(__file__).parent
RELEASES = sorted(path.parent for path in FOLDER.glob("*/expected.json"))
DATABASE = "sixlayer.sqlite3"
PASSWORD = "only for the tests of releases"
ODD_TEXT = 'Zoë\'s «GPU» 温度 🔥 "quoted" \\ <b>&amp; =1+1\nand a second line'
KEYS = {
    "SIXLAYER_CREDENTIAL_KEYS": "the credential key of the release fixture",
    "SIXLAYER_SIGNING_KEY": "the signing key of the release fixture",
}


def expected_of(release):
    return json.loads((release / "expected.json").read_text())


def unpack(release, home):
    """The home of a site that ran that release."""
    shutil.copytree(release / "spool", home / "spool")
    (home / DATABASE).write_bytes(gzip.decompress((release / f"{DATABASE}.gz").read_bytes()))
