"""Text is planted in every place where a person can write or a copy is made, and purged."""

import pytest
from django.apps import apps

from incidents.models.private import SUPPLIED, private_fields
from incidents.purge.actions.erase import objects_of
from tests.incidents.purge.planting import Planted, columns, holding_it
from tests.releases.kept import ODD_TEXT, RELEASES, upgraded_site

MODELS = list(apps.get_app_config("incidents").get_models())
# They belong to the team, and are neither made from an incident's files nor written about them.
OF_NO_INCIDENT = {"Agreement", "ApiToken", "CiRoster", "Read", "Target", "Visit"}
OF_NO_INCIDENT |= {"SweptBoard"}
# A drill is deleted whole, and these others are derived again.
DELETED = {"Drill", "Assessment", "ChartData", "IncidentNode", "SearchText", "Sighting"}
DELETED |= {"EvidenceIndex", "FitnessVerdict", "IncidentBoard", "JobMapData"}
# No person writes these: a program does, or a form allows no words.
NOT_PLANTED = {
    *("Collection.missing", "Collection.stop_reason", "Upload.name", "Upload.attestation"),
    *("Incident.gpu", "Evidence.purge_reason"),
    *("Row.model_name", "Comment.model_name"),
}


def test_a_purge_searches_every_model_that_has_private_text(incident):
    searched = {objects.model.__name__ for objects in objects_of(incident)}
    private = {model.__name__ for model in MODELS if private_fields(model)}
    assert private - searched == OF_NO_INCIDENT | DELETED


def test_no_column_page_or_export_keeps_the_text_and_people_keep_their_words(db):
    planted = Planted()
    supplied = {
        f"{model.__name__}.{field.name}"
        for model in MODELS
        for field in private_fields(model)
        if field.source is SUPPLIED and model.__name__ not in OF_NO_INCIDENT
    }
    copies = {
        *("Chunk.zlib_text", "CachedFacts.data", "CiFile.zlib_text", "CiFailure.message"),
        *("Drill.files", "SignOff.report_text", "SearchText.text", "EventPayload.data"),
        *("Alert.summary", "Alert.labels", "Row.subject_names", "Sighting.node"),
    }
    assert (supplied - NOT_PLANTED | copies) - holding_it(columns()) == set()

    planted.purge()

    shown = planted.shown()
    assert holding_it(columns()) | holding_it(shown) == set()
    assert planted.problems() == []
    timeline = shown[f"/incidents/{planted.first.pk}?all"].decode()
    assert "Replaced later. Note this: [purged], which matters" in timeline
    assert "@checker Is [purged] theirs? Ask" in timeline
    assert "details erased" not in timeline


@pytest.mark.server
def test_no_file_in_the_home_folder_keeps_the_text(tmp_path):
    site = upgraded_site(RELEASES[0], tmp_path)
    backup, before, after, problems = site.call("tests.incidents.purge.planting:in_a_real_home")
    assert {backup, "sixlayer.sqlite3-wal"} <= before
    assert (after, problems) == (set(), [])


@pytest.mark.server
def test_the_history_of_the_first_release_can_be_rewritten_and_still_verifies(tmp_path):
    site = upgraded_site(RELEASES[0], tmp_path)
    said, problems = site.call("tests.incidents.purge.planting:purge_what_a_release_stored", "Zoë")
    assert (said, problems) == ([f"@alice {ODD_TEXT}".replace("Zoë", "[purged]")], [])
