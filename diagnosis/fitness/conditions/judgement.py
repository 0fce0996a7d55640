"""What was found for one condition, as it is gathered."""

import re
from dataclasses import dataclass, field

from diagnosis.facts.base import Fact
from diagnosis.fitness.verdict import Result

MAX_SENTENCES = 4


@dataclass
class Judgement:
    # Whether the condition must be shown where the team has not said.
    is_required: bool = True
    commands: list[str] = field(default_factory=list)
    _said: dict[Result | None, dict[str, tuple[Fact, ...]]] = field(default_factory=dict)

    def fail(self, text: str, *facts: Fact) -> None:
        self._say(Result.FAILED, text, facts)

    def doubt(self, text: str, *facts: Fact) -> None:
        """Something was seen that may be a fault, so the condition must be settled."""
        self.is_required = True
        self._say(Result.UNKNOWN, text, facts)

    def lack(self, text: str, *facts: Fact) -> None:
        self._say(Result.UNKNOWN, text, facts)

    def accept(self, text: str, *facts: Fact) -> None:
        self._say(Result.PASSED, text, facts)

    def does_not_apply(self, text: str, *facts: Fact) -> None:
        self._say(Result.NOT_APPLICABLE, text, facts)

    def remark(self, text: str, *facts: Fact) -> None:
        """Worth knowing, whatever the result."""
        self._say(None, text, facts)

    def _say(self, result: Result | None, text: str, facts: tuple[Fact, ...]) -> None:
        said = self._said.setdefault(result, {})
        said[text] = said.get(text, ()) + facts

    @property
    def result(self) -> Result:
        ranked = Result.FAILED, Result.UNKNOWN, Result.PASSED, Result.NOT_APPLICABLE
        return next((each for each in ranked if each in self._said), Result.UNKNOWN)

    @property
    def observation(self) -> str:
        sentences = []
        for said in self._shown:
            sentences += [re.sub("^the ", "The ", text) for text in list(said)[:MAX_SENTENCES]]
            sentences += [f"And {more} more."] if (more := len(said) - MAX_SENTENCES) > 0 else []
        return " ".join(sentences)

    @property
    def facts(self) -> list[Fact]:
        return [fact for said in self._shown for facts in said.values() for fact in facts]

    @property
    def _shown(self) -> list[dict[str, tuple[Fact, ...]]]:
        return [self._said.get(self.result, {}), self._said.get(None, {})]
