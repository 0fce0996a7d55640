from django.http import HttpResponse
from django.views.decorators.http import require_http_methods

from incidents.access import access_incident
from incidents.forms.workloads import BudgetForm
from incidents.presenters.budget import ShownBudget
from incidents.presenters.budget_prefill import Prefill
from incidents.views.analysing import analyse
from incidents.views.editing import Request, posted


@require_http_methods(["GET", "HEAD", "POST"])
def budget(request: Request, incident_id: int | None = None) -> HttpResponse:
    incident = access_incident(request.user, incident_id) if incident_id is not None else None
    prefill = Prefill(incident)
    # A budget that was attached is worked out again at once.
    data = posted(request) or (prefill.values if prefill.earlier else None)
    form = BudgetForm(
        data, request.FILES or None, initial=prefill.values, user=request.user, incident=incident
    )
    return analyse(
        request,
        form,
        lambda: ShownBudget(form.config_text(), form.figures(), form.load(), prefill),
        "incidents/workloads/budget.html",
        prefill=prefill,
    )
