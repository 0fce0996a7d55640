import io
import re
import zipfile

import pytest

from incidents.collection.actions.start import collect_into
from incidents.collectors.scope import Focus
from incidents.drills.actions import attempts
from incidents.drills.folders import shipped
from incidents.drills.presenters.practice_record import practice_record
from incidents.fleet.presenters.overview import overview_of
from incidents.history.integrity import integrity_problems
from incidents.lifecycle.actions import merge
from incidents.models import IncidentNode, Notification, RowStatus, Sighting
from incidents.refusals import Refused
from incidents.table.actions.rows import add_row
from incidents.teams.actions.default_owners import set_defaults
from tests.support.api_client import ATTESTED
from tests.support.drills import solved, started, submitted
from tests.support.incidents import everything_stored, rule, work
from tests.support.marks import some_of
from tests.support.samples import FALLEN_GPU

FALLEN = "device.fallen-off-bus"


def call(api, path, **body):
    return api.client.post(f"/api/v1/drills{path}", body, "application/json")


def test_the_contracts_routes_start_every_drill_with_hidden_rows(api_of, alice):
    api = api_of(alice)
    listed = api.client.get("/api/v1/drills").json()
    assert listed["count"] == len(listed["items"]) >= 12
    for item in listed["items"]:
        response = api.client.post(f"/api/v1/drills/{item['id']}/attempts")
        made = response.json()
        assert (response.status_code, made["rows"], made["pending"]) == (201, [], 0)
        assert (made["state"], made["mark"], made["kind"]) == ("investigating", None, "drill")
        assert {each["origin"] for each in made["evidence"]} == {"synthetic"}
        assert set(made["layers"].values()) == {"unknown"}
    assert call(api, "/no-such-drill/attempts").status_code == 404


def test_a_program_plays_a_drill(api_of, alice):
    api = api_of(alice)
    id = call(api, "/overnight-crash/attempts").json()["id"]
    assert call(api, f"/attempts/{id}/checks", check="describe-pod").status_code == 422
    for _ in range(2):
        attempt = call(api, f"/attempts/{id}/checks", check="kernel-log").json()
    assert (attempt["checks"], len(attempt["files"])) == (["kernel-log"], 2)
    assert "Xid (PCI:0000:3b:00): 79" in attempt["files"][-1]["text"]

    answer = {"cause": FALLEN, "rows": [{"layer": "device", "hypothesis": "It left the bus"}]}
    assert call(api, f"/attempts/{id}/submission", revision=0, **answer).status_code == 409
    answer["revision"] = api.show(id)["revision"]
    assert call(api, f"/attempts/{id}/submission", **answer | {"cause": "x"}).status_code == 422
    assert call(api, f"/attempts/{id}/submission", **answer).json()["debrief"]["is_solved"]
    assert [row["cause"] for row in api.show(id)["rows"]][:2] == [FALLEN, None]
    answer["revision"] = api.show(id)["revision"]
    assert call(api, f"/attempts/{id}/submission", **answer).status_code == 422


@pytest.mark.parametrize("id", some_of(shipped(), 4))
def test_the_workbench_reaches_each_answer(team, alice, client, id):
    incident = solved(team, alice, id)
    supported = incident.rows.filter(engine_status="supported", explained_by=None)
    assert [row.cause for row in supported] == [each for each in [shipped()[id].cause] if each]
    assert "<b>Solved.</b>" in client.get(incident.get_absolute_url()).text


def test_nothing_of_the_engines_exists_before_the_submission(team, alice, client, api_of):
    set_defaults(team, {"device": alice})
    incident = started(team, alice)
    attempts.run_check(incident, "kernel-log", actor=alice)
    add_row(incident, actor=alice, layer="application", texts={"hypothesis": "Bad data"})
    here, api = incident.get_absolute_url(), api_of(alice)
    api.upload(incident.pk, FALLEN_GPU)
    client.post(f"{here}/diagnose")
    work()

    exports = [f"{here}/export?format={each}" for each in ("md", "html", "csv", "json")]
    pages = [here, f"{here}/review", f"{here}/map", f"{here}/charts", "/?state=all", "/my-checks"]
    pages += [f"/teams/{team.pk}/drills", f"/teams/{team.pk}/practice"]
    seen = "".join(client.get(page).text for page in pages + exports)
    seen += api.get(f"/{incident.pk}").text + api.get("").text + everything_stored()
    seen += api.client.get(f"/api/v1/drills/attempts/{incident.pk}").text
    # The list's Cause filter offers every cause, whatever the incidents are.
    seen = re.sub(r'<select[^>]* name="cause".*?</select>', "", seen)
    assert not [word for word in (FALLEN, "Hardware team", "A traceback names") if word in seen]
    assert api.show(incident.pk)["layers"]["device"] == "unknown"
    for asked in ({"cause": FALLEN}, {"layer": "device"}, {"q": "fallen"}, {"node": "gn07"}):
        assert api.get("", **asked).json()["count"] == 0

    submitted(incident, FALLEN)
    assert FALLEN in client.get(here).text
    assert api.show(incident.pk)["layers"]["device"] == "fault"


@pytest.mark.parametrize("decision", [None, RowStatus.CONFIRMED])
def test_a_row_attached_from_latency_is_a_row(team, alice, client, decision):
    incident = started(team, alice, "slow-requests")
    stages = incident.evidence.get(name="stages.csv")
    client.post(f"{incident.get_absolute_url()}/latency", {"evidence": stages.pk, "attach": 1})
    if decision:
        rule(incident.rows.get(), decision, alice)
    attempts.run_check(incident, "nvidia-smi-query", actor=alice)
    found = submitted(incident, None).attempt.debrief
    assert (found["is_solved"], found["advice"], found["gaps"]) == (True, [], [])
    assert [each["hypothesis"] for each in found["claims"]] == ["The slowness lies in `retrieval`."]


def test_advice_is_shown_beside_a_solved_attempt(team, alice, client):
    incident = started(team, alice)
    texts = {"observation": "A <b>dead GPU</b>", "hypothesis": "It left the bus"}
    add_row(incident, actor=alice, layer="device", texts=texts)
    attempts.run_check(incident, "kernel-log", actor=alice)
    page = client.get(submitted(incident, FALLEN).get_absolute_url()).text
    assert all(words in page for words in ("<b>Solved.</b>", "You wrote “A &lt;b&gt;dead GPU"))


def test_a_download_is_apart_from_start_and_says_that_it_holds_the_answer(team, rita, client_of):
    listed, _, folded = client_of(rita).get(f"/teams/{team.pk}/drills").text.partition('id="downl')
    assert ("/start" in listed, "/download" in listed) == (True, False)
    assert folded.count("/download") == folded.count(">Download with the answer<") == len(shipped())


def test_only_the_learner_submits(team, alice, bob):
    incident = started(team, alice)
    with pytest.raises(Refused, match="Only alice"):
        attempts.submit(incident, actor=bob, revision=incident.revision, conclusion=None, causes={})


def test_the_debrief_stays_as_it_was_when_more_checks_are_run(team, alice, client):
    incident = submitted(started(team, alice), FALLEN)
    attempts.run_check(incident, "kernel-log", actor=alice)
    page = client.get(incident.get_absolute_url()).text
    assert all(words in page for words in ("Not solved", "did not show it", "Yours: 0"))
    assert "did not show it" in client.get(f"{incident.get_absolute_url()}/review").text
    assert incident.rows.get(cause=FALLEN).status == "supported"


def test_a_drill_is_signed_only_as_a_rehearsal_even_with_real_evidence(team, alice, rita, api_of):
    incident, api = submitted(started(team, alice), None), api_of(alice)
    api.upload(incident.pk, FALLEN_GPU, **ATTESTED)
    api.confirm(incident.pk)
    api.at_latest(incident.pk, "review-requests")
    refused = api_of(rita).validate(incident.pk)
    assert (refused.status_code, "only as a rehearsal" in refused.text) == (422, True)
    assert api_of(rita).at_latest(incident.pk, "sign-offs", mark="rehearsal").status_code == 201
    incident.refresh_from_db()
    assert integrity_problems(incident) == []


def test_a_drill_stays_out_of_the_statistics_and_the_fleet(team, alice, bob):
    set_defaults(team, {"device": bob})
    incident = solved(team, alice)
    assert overview_of(team, 30)["total"] == 0
    assert [model.objects.count() for model in (Sighting, IncidentNode, Notification)] == [0, 0, 0]
    assert not incident.rows.exclude(assignee=None)


def test_a_drill_touches_no_real_incident_or_machine(team, alice, incident):
    drill = started(team, alice)
    for one, other in ((drill, incident), (incident, drill)):
        with pytest.raises(Refused, match="cannot be merged"):
            merge.merge(one, into=other, actor=alice)
    with pytest.raises(Refused, match="no real machine"):
        collect_into(drill, actor=alice, focus=Focus(node="n1"), chosen=[])


def test_a_downloaded_drill_file_stays_synthetic(team, rita, alice, client_of, api_of):
    response = client_of(rita).get(f"/teams/{team.pk}/drills/overnight-crash/download")
    with zipfile.ZipFile(io.BytesIO(b"".join(response))) as archive:
        text = archive.read("overnight-crash/checks.txt").decode()
    api = api_of(alice)
    assert api.show(api.open(text, **ATTESTED))["evidence"][0]["origin"] == "synthetic"


def standings(person, team):
    skills = (each for group in practice_record(person, team).values() for each in group)
    return {s.label: s.level for s in skills if s.level != "needs-practice"}


def test_the_latest_drill_decides_what_is_introduced(team, alice, bob):
    started(team, alice, "pending-pod")
    solved(team, alice)
    assert set(standings(alice, team).items()) == {
        (label, "introduced") for label in ("Device", "Slurm", "The kernel log and modules")
    }
    assert standings(bob, team) == {}
    submitted(started(team, alice, "slow-afternoons"), None)
    assert "Device" not in standings(alice, team)


def test_only_work_on_a_standing_validated_incident_demonstrates(
    signed, team, alice, bob, rita, api_of, client
):
    api_of(bob).post(f"/{signed.pk}/comments", text="Well done")
    shown = {"Device": "demonstrated", "The kernel log and modules": "demonstrated"}
    assert [standings(each, team) for each in (alice, bob, rita)] == [shown, {}, {}]
    page = client.get(f"/teams/{team.pk}/practice").text
    assert all(words in page for words in ("no vendor credential", "Demonstrated on real hardware"))
    client.post(f"{signed.get_absolute_url()}/reopen")
    assert standings(alice, team) == {}


def test_a_record_is_shown_only_of_the_teams_members(team, client, bob, omar):
    statuses = [
        client.get(f"/teams/{team.pk}/practice?person={p}").status_code for p in (bob, omar)
    ]
    assert statuses == [200, 404]


def test_a_signed_drill_is_no_precedent_and_not_among_the_open_incidents(
    team, alice, rita, api_of, opened, client
):
    drill, api = solved(team, alice), api_of(alice)
    assert drill.title not in client.get("/").text
    api.confirm(drill.pk)
    api.at_latest(drill.pk, "review-requests")
    assert api_of(rita).at_latest(drill.pk, "sign-offs", mark="rehearsal").status_code == 201
    assert "Earlier signed incidents" not in client.get(opened(FALLEN_GPU).get_absolute_url()).text
