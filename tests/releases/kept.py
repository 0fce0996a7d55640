"""What each release stored, in a folder of its number. A released folder is never changed."""

import gzip
import json
import shutil
from pathlib import Path

from tests.support.once import made_once
from tests.support.servers import Site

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


def upgraded_site(release, folder):
    """A site that ran that release and has since opened with this one. A run upgrades it once."""

    def upgrade(shared):
        site = Site(shared, **KEYS)
        unpack(release, site.home)
        verified = site.run("verify")
        assert verified.returncode == 0, verified.stdout + verified.stderr

    site = Site(folder, **KEYS)
    shutil.copytree(made_once(release.name, upgrade) / "home", site.home)
    return site
