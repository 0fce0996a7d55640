from django.utils.text import Truncator, capfirst

from incidents.models import Assessment, Collection, Incident, IncidentNode
from incidents.ranking import ESTABLISHED, Ranking


def summarise(incident: Incident) -> None:
    """Bring the locked incident's layers, proposed title and nodes in line with its rows.

    The `record` that follows saves them.
    """
    ranking = Ranking(incident.rows.for_table())
    assessment = Assessment.objects.filter(incident=incident).first()
    incident.layers = ranking.layers(assessment.cleared_by if assessment else ())
    title = _propose_title(incident, ranking, assessment).partition("\n")[0]
    incident.proposed_title = Truncator(title.replace("`", "")).chars(120)
    _list_nodes(incident, ranking, assessment)


def _list_nodes(incident: Incident, ranking: Ranking, assessment: Assessment | None) -> None:
    hosts = [row.subject.host for row in ranking.rows if row.counts]
    hosts += [gpu["host"] for gpu in assessment.gpus] if assessment else []
    names = {host[:253] for host in hosts if host}
    if names != set(incident.nodes.values_list("name", flat=True)):
        incident.nodes.all().delete()
        IncidentNode.objects.bulk_create(IncidentNode(incident=incident, name=n) for n in names)


def _propose_title(incident: Incident, ranking: Ranking, assessment: Assessment | None) -> str:
    leading = ranking.leading
    about = f" ({leading.subject})" if leading and str(leading.subject) else ""
    if leading and leading.status in ESTABLISHED:
        return f"{leading}{about}"
    # A title reads as a fact, so an open hypothesis gives way to the reporter's own words.
    if incident.symptom:
        return incident.symptom
    if leading:
        return f"Suspected: {leading}{about}"
    if first := Collection.objects.filter(job__incident=incident).last():
        return str(capfirst(first.subject))
    return "GPU telemetry readings" if assessment and assessment.readings else ""
