import hashlib
import hmac
from collections.abc import Iterable, Iterator, Sequence

from diagnosis.intake.redaction import Redactor, redact_text
from diagnosis.intake.scanning import count_lines


class Document:
    """One text file, streamed. Nothing that leaves it is unredacted, its name included."""

    def __init__(self, name: str, decoded: Iterable[bytes], patterns: Sequence[str]) -> None:
        self.name = redact_text(name, patterns)
        self.line_count = 0
        self._decoded = decoded
        self._redactor = Redactor(patterns)
        self._digest = hashlib.sha256()

    def chunks(self, supplied: hmac.HMAC | None = None) -> Iterator[bytes]:
        """Whole lines of redacted UTF-8. Once only; the totals are final when it ends.

        `supplied` takes in the text as it was before redaction.
        """
        for chunk in self._redactor.redact(self._supplied(supplied)):
            self._digest.update(chunk)
            self.line_count += count_lines(chunk)
            yield chunk

    def _supplied(self, mac: hmac.HMAC | None) -> Iterator[bytes]:
        for chunk in self._decoded:
            if mac:
                mac.update(chunk)
            yield chunk

    @property
    def sha256(self) -> str:
        return self._digest.hexdigest()

    @property
    def redactions(self) -> int:
        return self._redactor.count
