"""The pages for memory budgets, latency and CI runs."""

from django.urls import path

from incidents.views import budget, ci, latency

_CI = "teams/<int:team_id>/ci"

urlpatterns = [
    path("budget", budget.budget, name="budget"),
    path("latency", latency.latency, name="latency"),
    path("incidents/<int:incident_id>/budget", budget.budget, name="incident-budget"),
    path("incidents/<int:incident_id>/latency", latency.latency, name="incident-latency"),
    path("ci", ci.first_team, name="first-ci"),
    path(_CI, ci.dashboard, name="ci"),
    path(f"{_CI}/runs/<int:run_id>", ci.run, name="ci-run"),
    path(f"{_CI}/runs/<int:run_id>/files/<int:file_id>", ci.file, name="ci-file"),
    path(f"{_CI}/runs/<int:run_id>/incident", ci.open_incident, name="ci-incident"),
    path(f"{_CI}/runs/<int:run_id>/delete", ci.delete, name="delete-ci-run"),
    path(f"{_CI}/failures/<int:failure_id>", ci.failure, name="ci-failure"),
    path(f"{_CI}/failures/<int:failure_id>/quarantine", ci.quarantine, name="quarantine"),
    path(f"{_CI}/quarantine/<int:quarantine_id>/end", ci.release, name="end-quarantine"),
]
