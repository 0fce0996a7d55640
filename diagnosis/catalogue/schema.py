"""The tables of the catalogue's TOML files. docs/catalogue.md explains each with an example."""

from collections.abc import Iterator
from enum import IntEnum, StrEnum

from msgspec import Struct

from diagnosis.facts.layer import Layer

Names = tuple[str, ...]
# RE2 patterns, each of which matches within one line.
Patterns = tuple[str, ...]


class Likelihood(IntEnum):
    # Listed only when the reporter's words point at it too.
    REMOTE = 0
    RARE = 1
    POSSIBLE = 2
    LIKELY = 3
    # The commonest reason for what was seen.
    USUAL = 4
    # The evidence points at this cause and not at its rivals, but does not prove it.
    INDICATED = 5


class Owner(StrEnum):
    HARDWARE = "Hardware team"
    NETWORK = "Network team"
    NODE = "Node administrator"
    PLATFORM = "Container platform team"
    CLUSTER = "Cluster administrator"
    WORKLOAD = "Workload owner"


class Reach(StrEnum):
    """How far away another fault can be and still explain this cause."""

    SUBJECT = "subject"
    HOST = "host"
    JOB = "job"


class Lasts(StrEnum):
    """How long a fault stays once it has happened."""

    PROCESS = "process"
    RESET = "until-reset"
    REPAIR = "until-repaired"


class Table(Struct, frozen=True, kw_only=True, eq=False, forbid_unknown_fields=True):
    pass


class Suspects(Table, frozen=True, kw_only=True):
    """Base of each table that opens causes. Within one likelihood, the first listed ranks first."""

    indicated: Names = ()
    usual: Names = ()
    likely: Names = ()
    possible: Names = ()
    rare: Names = ()
    remote: Names = ()

    def suspects(self) -> Iterator[tuple[str, Likelihood]]:
        for likelihood in reversed(Likelihood):
            yield from ((id, likelihood) for id in getattr(self, likelihood.name.lower()))


class Cause(Suspects, frozen=True, kw_only=True):
    """A cause's own suspects are the deeper causes that it opens once it is supported."""

    id: str
    title: str
    hypothesis: str
    explanation: str
    owner: Owner
    remedy: str
    # `checks` are the ids of the checks that settle the cause, best first. `missing` is the
    # evidence that an open row still lacks.
    checks: Names
    missing: str
    lasts: Lasts
    # Signals that show the fault is over, if they come later on the same subject.
    ended_by: Names = ()
    # nvidia-smi cannot list the GPU while the fault lasts, so a later listing proves a reset.
    hides_the_gpu: bool = False
    # `effects` names what the fault leads to. `follows` names the effects or causes that can lead
    # to it.
    effects: Names = ()
    follows: Names = ()
    reach: Reach = Reach.SUBJECT
    # Ids of traits. One of `needs` must be possible, one of `only_with` must be shown, and none of
    # `not_with` may be shown.
    needs: Names = ()
    only_with: Names = ()
    not_with: Names = ()
    # The cause only names a state, so deeper causes stay open even once it is supported.
    is_state: bool = False
    # The condition can hold for months without being why anything failed today.
    is_standing: bool = False
    # The cause is supported only if no other supported cause could be the reason for it.
    is_last_resort: bool = False
    # The remedy takes a machine out of service, so it is not offered on a guess.
    is_drastic: bool = False
    # A pattern. If the reporter's words match, the cause becomes one step likelier.
    hint: str | None = None
    # A lower-case pattern. An unknown error that matches opens the cause.
    topic: str | None = None
    topic_example: str | None = None
    # Causes that this cause ranks above when both are equally likely.
    ahead_of: Names = ()
    # A reversible step to take while the cause is still open.
    containment: str | None = None

    @property
    def layer(self) -> Layer:
        return Layer(self.id.partition(".")[0])


class TeamCause(Cause, frozen=True, kw_only=True):
    """A cause that a team defined. Its id names no layer, and its owner can be anyone."""

    owner: str  # type: ignore[assignment]  # the built-in causes' owners are a fixed list
    stated_layer: Layer
    version: int | None
    runbook: str | None

    @property
    def layer(self) -> Layer:
        return self.stated_layer


class Symptom(Suspects, frozen=True, kw_only=True):
    """Something wrong that several causes share. A symptom opens those causes and supports none."""

    id: str
    text: str
    # A pattern for how a reporter would describe the symptom.
    words: str | None = None
    # Every process of a distributed job sees the symptom, wherever the fault is.
    is_job_wide: bool = False


class Message(Suspects, frozen=True, kw_only=True):
    """Known log lines with one meaning, whose id is `signal`.

    Several entries may share a signal, and what any of them says then applies to the lines of all.
    """

    signal: str
    matches: Patterns = ()
    # The error's numbers and names, matched in any pattern that the program lists as `coded`.
    codes: Names = ()
    examples: tuple[str, ...] = ()
    # A pattern for a look-alike. A line that also matches `unless` is not this message.
    unless: str | None = None
    # Whether the message is also recognised when it is broken over two lines.
    is_wrappable: bool = True
    # For a "waiting" message that healthy systems print too: the signals that show, further down
    # the file, that the wait ended.
    ended_by: Names = ()
    supports: str | None = None
    rules_out: Names = ()
    shows: str | None = None
    setting: Names = ()
    # Why an alarming line is not a fault. The text becomes a note.
    harmless: str | None = None


class Program(Suspects, frozen=True, kw_only=True):
    """A program's suspects are opened when it prints an error that matches no known message."""

    id: str
    name: str
    layer: Layer | None = None
    # The format name that a file is listed with when it holds this program's messages.
    format: str
    # `prints` marks a line as this program's. `runs_as` is the program's name as a unit, command,
    # pod or Python package.
    prints: Patterns = ()
    runs_as: Patterns = ()
    # The program relays other programs' errors, so it is chosen only if no other program fits.
    is_general: bool = False
    # `errors` are the program's own error forms, beyond the common ones. `routine` are errors that
    # it prints when healthy. `wraps` is the text that it puts before an error that it relays.
    errors: Patterns = ()
    routine: Patterns = ()
    wraps: Patterns = ()
    # Patterns for lines that give an error only by its code. Each has one group: the code.
    coded: Patterns = ()
    examples: tuple[str, ...] = ()
    setting: Names = ()
    message: tuple[Message, ...] = ()


class Trait(Table, frozen=True, kw_only=True):
    """One feature of the setting, such as `slurm` or `efa`."""

    id: str
    # What shows the trait: `words` in the reporter's text, `marks` in an error or a command, or a
    # format whose name starts with one of `formats`.
    words: str | None = None
    marks: str | None = None
    formats: Names = ()
    implies: Names = ()
    # If a rival is shown and this trait is not, this trait does not apply.
    rivals: Names = ()
    # Traits that no longer hold once this one is shown.
    overrides: Names = ()
    examples: tuple[str, ...] = ()


class Xid(Suspects, frozen=True, kw_only=True):
    """An entry of NVIDIA's Xid catalogue. The id is the code: `79`, or `S12028` for an SXid."""

    id: str
    meaning: str
    action: str
    # The GPU is unfit until it is reset, even where the Xid supports no cause.
    needs_reset: bool = False
    supports: str | None = None
    shows: str | None = None
    # The id of the note that gives the Xid's meaning and action.
    note: str = "xid"


class Defect(Table, frozen=True, kw_only=True):
    """A published fault of some releases.

    An affected version alone gives a note. With the defect's symptom, it gives a row.
    """

    id: str
    name: str
    # The component's names in a `version:NAME` signal or a package list.
    component: Names
    # Version ranges, each as the first affected version and the first later version that is not.
    affected: tuple[tuple[str, str], ...]
    text: str
    # The signals or symptoms that the defect produces.
    shown_by: Names
    # Signals that show that the defect did not strike a run. A file with one gets no note.
    spared_by: Names = ()
    cause: str
    # In these versions nothing else produces `shown_by`, so the row is supported, not just open.
    is_decisive: bool = False
    fixed: str | None = None
    source: str
