"""Facts about an inference server and its model."""

from diagnosis.facts.base import Fact, record


@record
class ServerSetting(Fact):
    """What a server logs as it starts: `runtime`, `model`, `revision`, `weights` and so on."""

    name: str
    value: str
