"""What 0.1.0 held as synthetic is recognised whatever its white space."""

import sqlite3
import zlib
from contextlib import closing

import pytest

from incidents.evidence.synthetic import unspaced_digest
from tests.releases.kept import DATABASE, FOLDER, upgraded_site

pytestmark = pytest.mark.server

STORED = """
SELECT zlib_text, unspaced_sha256 FROM incidents_chunk JOIN incidents_evidence AS e
ON e.id = evidence_id WHERE origin = 'synthetic' AND first_line = 1 AND last_line = line_count
"""


def test_the_migration_gives_each_synthetic_file_its_digest(tmp_path):
    site = upgraded_site(FOLDER / "0.1.0", tmp_path)
    with closing(sqlite3.connect(site.home / DATABASE)) as database:
        files = database.execute(STORED).fetchall()
    assert files
    assert all(unspaced_digest([b"\n", zlib.decompress(text)]) == known for text, known in files)
