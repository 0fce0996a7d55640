import pytest

from incidents.actions.purging import purge
from incidents.actions.refusals import Refused
from incidents.models import CachedFacts, Column, Origin, RowStatus
from incidents.reports.integrity import is_intact
from tests.incidents.samples import CPU_ONLY, HOST, OFF_BUS, XID_79, telemetry
from tests.incidents.support import add, edit, everything_stored, row_for, rule, upload

PRIVATE_LOG = (
    "ops@bluebird:~$ dmesg\n"
    + XID_79.replace("python", "bluebird")
    + "customer: Bluebird Savings plc\n"
)


@pytest.fixture
def evidence(incident):
    add(incident, PRIVATE_LOG)
    return incident.evidence.last()


def test_nothing_of_the_text_remains_and_the_chain_still_verifies(incident, evidence, alice):
    digest = evidence.sha256
    assert "bluebird" in str(list(incident.rows.values()))
    purge(evidence, actor=alice, reason="Names a customer")
    incident.refresh_from_db()
    assert "bluebird" not in everything_stored().lower()
    assert digest not in everything_stored()
    assert not CachedFacts.objects.filter(evidence=evidence)
    assert is_intact(incident)


def test_a_record_remains_and_the_other_evidence_is_diagnosed_again(incident, evidence, client):
    page = client.post(
        f"/evidence/{evidence.pk}/purge", {"reason": "Names a customer"}, follow=True
    )
    assert "purged paste-2.txt" in page.text
    assert "Names a customer" in client.get(evidence.get_absolute_url()).text
    assert client.get(f"/evidence/{evidence.pk}/download").status_code == 404
    assert page.context["incident"].layers["device"] == "unknown"
    assert row_for(incident, CPU_ONLY).observation


def test_people_keep_their_words_and_lose_only_their_quotations(incident, evidence, alice, client):
    row = row_for(incident, OFF_BUS)
    edit(row, Column.OBSERVATION, "It logged `Bluebird Savings plc` just before", alice)
    rule(row, RowStatus.CONFIRMED, alice, "Reseated the card\ncustomer: Bluebird Savings plc")
    purge(evidence, actor=alice, reason="Names a customer")
    row.refresh_from_db()
    assert row.text(Column.OBSERVATION) == "It logged `[purged]` just before"
    assert (row.status, row.decision_reason) == ("confirmed", "Reseated the card\n[purged]")
    assert "bluebird" not in everything_stored().lower()
    assert "paste-2.txt (purged)" in client.get(incident.get_absolute_url()).text


def test_the_private_text_is_erased_wherever_people_repeated_it(opened, alice):
    incident = opened(
        "", upload("bluebird.log", PRIVATE_LOG), title="Outage at bluebird", symptom="bluebird rang"
    )
    purge(incident.evidence.get(), actor=alice, reason="It names bluebird", also_erase="bluebird")
    incident.refresh_from_db()
    assert incident.title == "Outage at [purged]"
    assert "bluebird" not in everything_stored()


def test_readings_go_too(opened, alice):
    incident = opened(telemetry(16384, "82 %", "36 %"))
    assert "82" in str(incident.assessment.readings)
    purge(incident.evidence.get(), actor=alice, reason="Not ours")
    incident.assessment.refresh_from_db()
    assert (incident.assessment.readings, incident.assessment.gpus) == ([], [])


def test_a_closed_incidents_evidence_can_be_purged_once(incident, evidence, client, alice):
    client.post(f"/incidents/{incident.pk}/close")
    purge(evidence, actor=alice, reason="Names a customer")
    assert "bluebird" not in everything_stored().lower()
    with pytest.raises(Refused, match="already been purged"):
        purge(evidence, actor=alice, reason="Again")


def test_a_purge_does_not_launder_synthetic_evidence(incident, opened, alice):
    add(incident, HOST, origin=Origin.SYNTHETIC)
    purge(incident.evidence.last(), actor=alice, reason="Tidying up")
    assert opened(HOST).evidence.get().origin == Origin.SYNTHETIC
