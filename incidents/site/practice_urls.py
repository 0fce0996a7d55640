"""The pages for drills, component maps and decision records."""

from django.urls import path

from incidents.views import components, decisions, drills

_TEAM, _INCIDENT = "teams/<int:team_id>", "incidents/<int:incident_id>"
_CONFIGURATIONS = "decisions/<int:record_id>/configurations"
_EXHIBITS = "decisions/<int:record_id>/exhibits"

urlpatterns = [
    path("practice", drills.first_team, name="practice"),
    path(f"{_TEAM}/practice", drills.record, name="practice-record"),
    path(f"{_TEAM}/glossary", drills.glossary, name="glossary"),
    path(f"{_TEAM}/drills", drills.listing, name="drills"),
    path(f"{_TEAM}/drills/new", drills.upload, name="add-drill"),
    path(f"{_TEAM}/drills/<slug:drill>/start", drills.start, name="start-drill"),
    path(f"{_TEAM}/drills/<slug:drill>/download", drills.download, name="download-drill"),
    path(f"{_TEAM}/drills/<slug:drill>/remove", drills.remove, name="remove-drill"),
    path(f"{_INCIDENT}/drill/checks", drills.check, name="run-drill-check"),
    path(f"{_INCIDENT}/drill/submit", drills.submit, name="submit-drill"),
    path(f"{_INCIDENT}/make-drill", drills.capture, name="make-drill"),
    path(f"{_INCIDENT}/map", components.show, name="component-map"),
    path(f"{_INCIDENT}/map/<slug:responsibility>", components.change, name="edit-component"),
    path(f"{_INCIDENT}/decide-hardware", decisions.follow, name="decide-hardware"),
    path(f"{_TEAM}/decisions", decisions.listing, name="decisions"),
    path(f"{_TEAM}/decisions/new", decisions.new, name="open-decision"),
    path("decisions/<int:record_id>/recommendation", decisions.recommend, name="recommend"),
    path(_CONFIGURATIONS, decisions.configuration, name="add-configuration"),
    path(f"{_CONFIGURATIONS}/<int:part_id>", decisions.configuration, name="edit-configuration"),
    path(
        f"{_CONFIGURATIONS}/<int:part_id>/remove",
        decisions.remove_configuration,
        name="remove-configuration",
    ),
    path(_EXHIBITS, decisions.exhibit, name="add-exhibit"),
    path(f"{_EXHIBITS}/<int:part_id>", decisions.exhibit, name="edit-exhibit"),
    path(f"{_EXHIBITS}/<int:part_id>/remove", decisions.remove_exhibit, name="remove-exhibit"),
]
