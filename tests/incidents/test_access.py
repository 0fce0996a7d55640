import pytest
from django.test import Client
from django.urls import reverse

from incidents.actions.incidents import collect_into
from incidents.actions.patterns import add_pattern
from incidents.collectors.scope import Focus
from incidents.site.urls import urlpatterns
from tests.incidents.support import HTMX, NODE_ONLY, agreed, everything_stored

PUBLIC = {"healthz", "sign-in"}
ANY_USER = {"home", "causes", "teams", "sign-out", "targets", "collect"}
VIEWER = {
    "incident",
    "progress",
    "evidence",
    "download",
    "target",
    "ledger",
    "agreement",
    "collection",
    "request-text",
}
RESPONDER = {
    "edit-details",
    "close",
    "reopen",
    "diagnose",
    "add-evidence",
    "add-row",
    "assign",
    "decide",
    "edit-cell",
    "collect-more",
    "mark-check",
    "cancel-collection",
    "retry-collection",
}
ADMIN = {
    "add-pattern",
    "remove-pattern",
    "purge",
    "add-target",
    "edit-target",
    "confirm-target",
    "retire-target",
    "add-agreement",
    "revoke",
    "check-rights",
}


@pytest.fixture
def url_of(incident, team, ada):
    add_pattern(team, actor=ada, pattern="acme-[0-9]+")
    agreement = agreed(team, ada, "prometheus", NODE_ONLY, url="http://127.0.0.1:1")
    collect_into(incident, actor=ada, focus=Focus(node="n1"), chosen=[agreement.pk])
    values = {
        "kind": "host",
        "target_id": agreement.target_id,
        "agreement_id": agreement.pk,
        "collection_id": agreement.collections.get().pk,
        "incident_id": incident.pk,
        "row_id": incident.rows.first().pk,
        "evidence_id": incident.evidence.get().pk,
        "team_id": team.pk,
        "pattern_id": team.redaction_patterns.get().pk,
        "name": "observation",
    }
    arguments = {route.name: route.pattern.converters for route in urlpatterns}
    return lambda name: reverse(name, kwargs={key: values[key] for key in arguments[name]})


def request(client, name, url):
    return client.get(url) if name in VIEWER else client.post(url)


def test_every_route_has_an_access_rule():
    assert {route.name for route in urlpatterns} == PUBLIC | ANY_USER | VIEWER | RESPONDER | ADMIN


def test_a_stranger_is_sent_to_sign_in(url_of):
    for name in ANY_USER | VIEWER | RESPONDER | ADMIN:
        assert request(Client(), name, url_of(name)).url.startswith("/sign-in"), name


def test_htmx_is_told_rather_than_redirected_when_signed_out(url_of):
    assert Client().post(url_of("add-evidence"), headers=HTMX).status_code == 401


def test_another_teams_admin_finds_nothing(url_of, client_of, omar, incident):
    client = client_of(omar)
    for name in VIEWER | RESPONDER | ADMIN:
        assert request(client, name, url_of(name)).status_code == 404, name
    assert list(client.get("/").context["page"]) == []
    assert "gpu-ops" not in client.get("/teams").text


def test_a_viewer_reads_everything_and_changes_nothing(url_of, client_of, vera):
    client = client_of(vera)
    before = everything_stored()
    for name in VIEWER:
        assert client.get(url_of(name), follow=True).status_code == 200, name
    for name in RESPONDER | ADMIN | {"home", "collect"}:
        assert client.post(url_of(name), {"paste": "x"}).status_code == 403, name
    assert everything_stored() == before
    assert "Rule out" not in client.get(url_of("incident")).text


def test_a_responder_cannot_administer(url_of, client_of, bob):
    client = client_of(bob)
    for name in ADMIN:
        assert client.post(url_of(name)).status_code == 403, name
    assert "acme-" not in client.get("/teams").text


def test_whoever_added_evidence_may_purge_it(url_of, client):
    assert client.get(url_of("purge")).status_code == 200


def test_an_incident_cannot_be_opened_in_another_team(client, omar):
    elsewhere = omar.memberships.get().team
    assert client.post("/", {"paste": "x", "team": elsewhere.pk}).status_code == 422
    assert not elsewhere.incidents.exists()


def test_a_post_needs_the_csrf_token(url_of, alice):
    client = Client(enforce_csrf_checks=True)
    client.force_login(alice)
    response = client.post(url_of("close"))
    assert response.status_code == 403
    assert "Nothing was saved" in response.text
