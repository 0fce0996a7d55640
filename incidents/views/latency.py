from django.http import HttpResponse
from django.views.decorators.http import require_http_methods

from incidents.access import access_incident
from incidents.forms.workloads import LatencyForm
from incidents.presenters.latency import ShownLatency, analysed_before
from incidents.views.analysing import analyse
from incidents.views.editing import Request, posted


@require_http_methods(["GET", "HEAD", "POST"])
def latency(request: Request, incident_id: int | None = None) -> HttpResponse:
    incident = access_incident(request.user, incident_id) if incident_id is not None else None
    earlier = analysed_before(incident) if incident else []
    data = posted(request) or ({"evidence": earlier} if earlier else None)
    form = LatencyForm(data, request.FILES or None, user=request.user, incident=incident)
    return analyse(
        request,
        form,
        lambda: ShownLatency(form.supplied(), form.cleaned_data["evidence"]),
        "incidents/workloads/latency.html",
    )
