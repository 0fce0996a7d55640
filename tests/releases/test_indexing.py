"""After an upgrade, a worker indexes the earlier incidents without being asked."""

import sqlite3
from contextlib import closing

import pytest

from tests.releases.kept import RELEASES, upgraded_site
from tests.support.samples import XID_79
from tests.support.servers import wait_until
from tests.support.visitor import Visitor

SIGNED = "SELECT id, revision, event_count, updated_at FROM incidents_incident WHERE mark != ''"


@pytest.mark.server
def test_a_new_incident_shows_one_that_the_first_release_signed(tmp_path):
    def rows(query):
        with closing(sqlite3.connect(site.home / "sixlayer.sqlite3")) as database:
            return database.execute(query).fetchall()

    site = upgraded_site(RELEASES[0], tmp_path)
    signed = rows(SIGNED)
    with site.serving():
        wait_until(lambda: not rows("SELECT 1 FROM incidents_evidenceindex WHERE version = 0"))
        visitor = Visitor(site.link_for("ada", "gpu-ops"))
        [(team,)] = rows("SELECT id FROM incidents_team WHERE name = 'gpu-ops'")
        assert visitor.post("/", team=team, paste=XID_79) == 200
        [(new,)] = rows("SELECT max(id) FROM incidents_incident")
        page = visitor.get(f"/incidents/{new}")
    similar = page.partition("Similar incidents")[2].partition("</section>")[0]
    assert any(f'href="/incidents/{id}"' in similar for id, *_ in signed)
    assert rows(SIGNED) == signed
