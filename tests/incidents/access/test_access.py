"""Walks every URL and API route as a stranger, an outsider and each role."""

import pytest
from django.db import transaction
from django.test import Client
from django.urls import URLResolver, get_resolver, reverse
from django.utils import timezone

from incidents.api import api
from incidents.collection.actions.start import collect_into
from incidents.collectors.scope import Focus, Scope
from incidents.models import Role
from incidents.teams.actions import membership
from incidents.teams.actions.accounts import add_member
from incidents.teams.actions.redaction_patterns import add_pattern
from tests.incidents.access import (
    fitness_rules,
    hand_over_rules,
    operations_rules,
    practice_rules,
    script_rules,
    team_cause_rules,
    workload_rules,
)
from tests.support.incidents import HTMX, NODE_ONLY, agreed, everything_stored
from tests.support.marks import IS_CI

# The least that each route needs. `user` is anyone signed in, `self` the object's own person, and
# `any-` that role in whichever team.
PAGES = {
    "public": "healthz sign-in send-link invitation signing-key openid_connect_login openid_connect_callback api:openapi-json api:openapi-view api:api-root",
    "user": "home causes teams targets sign-out account password email add-token my-checks first-fleet",
    "self": "revoke-token",
    "any-responder": "collect",
    "any-admin": "found-team",
    "viewer": "brief incident progress pulse evidence download review export sign-off export-sign-off target ledger agreement collection request-text chart-data job-map fleet overview node gpu",
    "responder": "ask-model edit-details close reopen diagnose add-evidence add-row assign decide edit-cell comment comment-on-row attest edit-record request-review collect-more mark-check cancel-collection retry-collection merge mute-row mute-finding unmute sweep cancel-sweep investigate",
    "reviewer": "answer-review",
    "admin": "add-pattern remove-pattern purge invite withdraw change-member default-owners webhook add-target edit-target confirm-target retire-target add-agreement revoke check-rights fleet-settings",
}
OPERATIONS = {
    "viewer": "list_incidents get_incident get_report get_lines list_similar list_comments",
    "responder": "create_incident upload_evidence attest_evidence change_row change_record add_comment request_review receive_alerts",
    "reviewer": "request_changes sign_off",
    "admin": "purge_evidence",
}
RULES = {
    name: rule
    for rule, names in (
        *PAGES.items(),
        *hand_over_rules.PAGES.items(),
        *fitness_rules.PAGES.items(),
        *workload_rules.PAGES.items(),
        *practice_rules.PAGES.items(),
        *team_cause_rules.PAGES.items(),
        *operations_rules.PAGES.items(),
    )
    for name in names.split()
}
API_RULES = {
    name: rule
    for rule, names in (
        *OPERATIONS.items(),
        *hand_over_rules.OPERATIONS.items(),
        *fitness_rules.OPERATIONS.items(),
        *workload_rules.OPERATIONS.items(),
        *practice_rules.OPERATIONS.items(),
        *operations_rules.OPERATIONS.items(),
        *script_rules.OPERATIONS.items(),
    )
    for name in names.split()
}


def routes(resolver=None, prefix=""):
    for each in (resolver or get_resolver()).url_patterns:
        if isinstance(each, URLResolver):
            yield from routes(each, f"{each.namespace}:" if each.namespace else prefix)
        else:
            yield f"{prefix}{each.name}", each.pattern.converters


def operations():
    for path, methods in api.get_openapi_schema()["paths"].items():
        for method, described in methods.items():
            name = next(
                (n for n in API_RULES if described["operationId"].endswith(f"_{n}")),
                described["operationId"],
            )
            yield name, method, path


@pytest.fixture
def people(team, omar):
    """None of them opened the incident or added its evidence."""
    return {
        role.value: add_member(f"a-{role}", team_name=team.name, role=role).user for role in Role
    } | {"outsider": omar}


@pytest.fixture
def values(signed, incident, team, alice, ada):
    add_pattern(team, actor=ada, pattern="acme-[0-9]+")
    membership.invite(team, actor=ada, role=Role.VIEWER)
    agreement = agreed(team, ada, "prometheus", NODE_ONLY, url="http://127.0.0.1:1")
    collect_into(incident, actor=ada, focus=Focus(node="n1"), chosen=[agreement.pk])
    return {
        "incident_id": incident.pk,
        "id": incident.pk,
        "row_id": incident.rows.first().pk,
        "row": incident.rows.first().pk,
        "evidence_id": incident.evidence.get().pk,
        "evidence": incident.evidence.get().pk,
        "team_id": team.pk,
        "pattern_id": team.redaction_patterns.get().pk,
        "membership_id": alice.memberships.get().pk,
        "invitation_id": team.invitations.get().pk,
        "token_id": alice.api_tokens.first().pk,
        "sign_off_id": signed.sign_offs.get().pk,
        "target_id": agreement.target_id,
        "agreement_id": agreement.pk,
        "model_agreement_id": agreed(
            team, ada, "model", Scope(), url="http://127.0.0.1:1", model="m"
        ).pk,
        "collection_id": agreement.collections.get().pk,
        "name": "observation",
        "node": "n1",
        "gpu": "n1/0000:3b:00.0",
        "cause": "device.fallen-off-bus",
        "mute_id": team.mutes.create(
            cause="c", subject_names={}, expires_at=timezone.now(), added_by=ada
        ).pk,
        "kind": "host",
        **hand_over_rules.values_for(incident, alice),
        **workload_rules.values_for(team, incident, alice),
        **practice_rules.values_for(team, incident, alice),
        **team_cause_rules.values_for(team, alice),
        "provider_id": "sso",
    }


@pytest.fixture
def url_of(values):
    arguments = dict(routes())
    return lambda name: reverse(name, kwargs={key: values[key] for key in arguments[name]})


def refusal(rule, who):
    """The status that `who` must get, or None if they may pass."""
    if rule in ("public", "user"):
        return None
    if rule == "self" or (who == "outsider" and not rule.startswith("any-")):
        return 404
    role = Role.ADMIN if who == "outsider" else Role(who)
    return None if role in Role(rule.removeprefix("any-")).and_above else 403


def is_repeat(rule, who):
    """A role between the least that passes and admin. Outside CI, those two stand for it."""
    least = Role.VIEWER if rule == "user" else rule.removeprefix("any-")
    return not IS_CI and who not in (least, "admin", "outsider") and not refusal(rule, who)


def tried(send, *arguments, **options):
    """Its response. Whatever it changed is undone, so that each request meets the same site."""
    with transaction.atomic():
        response = send(*arguments, **options)
        transaction.set_rollback(True)
    return response


def test_every_route_has_an_access_rule():
    assert {name for name, _ in routes()} == RULES.keys() | {f"api:{name}" for name in API_RULES}
    assert {name for name, _, _ in operations()} == API_RULES.keys()


def test_every_route_as_everyone(url_of, values, people, client_of, api_of):
    wrong, stranger = [], Client()
    clients = {who: client_of(user) for who, user in people.items()}
    for name, rule in RULES.items():
        for method in ("get", "post"):
            needs = "any-responder" if (name, method) == ("home", "post") else rule
            sent_to = tried(getattr(stranger, method), url_of(name)).headers.get("Location", "")
            if sent_to.startswith("/sign-in?next=") == (rule == "public"):
                wrong.append((name, method, "stranger", sent_to))
            for who, user in people.items() if rule != "public" else ():
                if is_repeat(needs, who):
                    continue
                client = client_of(user) if name == "sign-out" else clients[who]
                status = tried(getattr(client, method), url_of(name)).status_code
                expected = refusal(needs, who)
                if status not in (405, *([expected] if expected else (200, 302, 422))):
                    wrong.append((name, method, who, status))
    clients = {who: api_of(user).client for who, user in people.items()}
    clients |= {"stranger": Client(), "session": client_of(people["admin"])}
    for name, method, path in operations():
        rule = API_RULES[name] if "{" in path else f"any-{API_RULES[name]}"
        for who, client in clients.items():
            body = {} if method == "get" else {"content_type": "application/json"}
            status = tried(getattr(client, method), path.format_map(values), {}, **body).status_code
            expected = 401 if who in ("stranger", "session") else refusal(rule, who)
            if status not in ([expected] if expected else (200, 201, 422)):
                wrong.append((name, who, status))
    assert wrong == []


def test_a_viewer_changes_nothing(url_of, client_of, vera):
    client = client_of(vera)
    before = everything_stored()
    for name, rule in RULES.items():
        if rule not in ("public", "user") or name == "home":
            client.post(url_of(name), {"paste": "x", "text": "x"})
    assert everything_stored() == before
    assert "Rule out" not in client.get(url_of("incident")).text


def test_an_outsider_sees_nothing_of_the_team_on_shared_pages(values, client_of, omar):
    for page in ("/", "/?state=all", "/teams", "/targets", "/my-checks", "/collect"):
        assert "gpu-ops" not in client_of(omar).get(page).text


def test_only_admins_see_patterns_and_invitations(values, client):
    assert not any(word in client.get("/teams").text for word in ("acme-", "Invitation as"))


def test_htmx_is_told_rather_than_redirected_when_signed_out(url_of):
    assert Client().post(url_of("add-evidence"), headers=HTMX).status_code == 401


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
