"""Whatever an earlier release stored opens whole in this one."""

from importlib.metadata import version

import pytest

from incidents.exports.sealing import verify_file
from incidents.site.signing import public_key
from tests.releases.kept import KEYS, RELEASES, expected_of, upgraded_site
from tests.support.marks import ci_only
from tests.support.servers import Site

pytestmark = pytest.mark.server

each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)


def narrowed(found, like):
    """A later release may say more, so keep only the keys that the earlier one had."""
    if isinstance(found, dict) and isinstance(like, dict):
        return {key: narrowed(found[key], like[key]) for key in like if key in found}
    if isinstance(found, list) and isinstance(like, list) and len(found) == len(like):
        return list(map(narrowed, found, like))
    return found


def read_back(site, release):
    expected = expected_of(release)
    found = site.call("tests.releases.reading:read_back", expected.pop("token"))
    return narrowed(found, expected), expected


def test_this_release_has_a_fixture():
    assert version("sixlayer") in [each.name for each in RELEASES], "Run scripts/release-fixture."


@each_release
def test_its_database_opens_and_its_waiting_upload_is_read(release, tmp_path):
    site = upgraded_site(release, tmp_path)
    found, expected = read_back(site, release)
    assert found == expected
    assert site.call("tests.releases.reading:work_on") == {
        "late_files": ["late.log"],
        "failures": [],
    }


@ci_only
@each_release
def test_its_backup_restores_into_postgresql_without_its_keys(release, tmp_path, database_server):
    database = database_server.new_database()
    site = Site(tmp_path, DATABASE_URL=database)
    restored = site.run("restore", release / "backup.zip")
    assert restored.returncode == 0, restored.stderr
    assert "must be sent again: 1" in restored.stderr
    found, expected = read_back(site, release)
    fate = site.call("tests.releases.reading:work_on")
    assert fate == {"late_files": [], "failures": [["late.log"]]}
    assert found["unreadable"][:2] == ["team gpu-ops", "target our-prometheus"]
    assert ", ".join(found["unreadable"]) in restored.stderr
    for each in (found, expected):
        del each["incidents"][max(each["incidents"], key=int)]  # that of the upload
    assert found["incidents"] == expected["incidents"]


@each_release
@pytest.mark.parametrize("name", ["report.json", "report.md", "report.html", "bundle.zip"])
def test_its_exports_verify(release, name, settings):
    settings.SIXLAYER_SIGNING_KEY = KEYS["SIXLAYER_SIGNING_KEY"]
    assert verify_file(release / name, [public_key()]).endswith("hardware-validated")
