"""Before each read: is it still allowed? Then the read is written down, and only then made."""

from incidents.actions.leases import Lease
from incidents.collectors.reading import IdentityChanged, Outcome, Stopped
from incidents.models import Agreement, Read, Target, User


def check_identity(target: Target, identity: dict[str, str]) -> None:
    if identity != target.identity:
        raise IdentityChanged(f"{target} is not the one that was confirmed.")


class Recorder:
    def __init__(self, agreement: Agreement, actor: User | None, lease: Lease | None = None):
        self._agreement, self._actor, self._lease = agreement, actor, lease
        self._redact = agreement.target.team.redact
        self._read: int | None = None

    def check_terms(self) -> None:
        latest = Agreement.objects.select_related("target").get(pk=self._agreement.pk)
        if latest.obstacle:
            raise Stopped(f"Nothing more was read: {latest.obstacle}.")
        if latest.target.identity != self._agreement.target.identity:
            raise Stopped("Nothing more was read: the target was changed meanwhile.")

    def begin(self, request: str) -> None:
        self.check_terms()
        read = Read(agreement=self._agreement, actor=self._actor, request=self._redact(request))
        if self._lease:
            self._lease.check()
            read.collection, read.attempt = self._lease.job.collection, self._lease.job.attempt
        read.save()
        self._read = read.pk

    def end(self, outcome: Outcome) -> None:
        Read.objects.filter(pk=self._read or 0).update(
            result=outcome.result, detail=outcome.detail, size=outcome.size
        )

    def wait(self) -> None:
        if self._lease:
            self._lease.renew()
