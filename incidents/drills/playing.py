"""Runs the engine over a drill with some of its checks answered."""

import hashlib
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import combinations, islice

from diagnosis.readers import read
from diagnosis.reasoning import Source, reason
from diagnosis.table import Diagnosis, NextCheck, Status
from incidents.drills.folders import BadDrill
from incidents.drills.scenario import Scenario

MAX_CHECKS = 5
_MAX_TRIED = 150


class Player:
    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        self._opening = [source_of(*each) for each in scenario.opening.items()]
        self._answers: dict[str, Source] = {}
        self._diagnoses: dict[tuple[str, ...], Diagnosis] = {}

    def diagnosis(self, checks: Iterable[str]) -> Diagnosis:
        if (ids := tuple(checks)) not in self._diagnoses:
            sources = [*self._opening, *map(self._answer, ids)]
            self._diagnoses[ids] = reason(sources, symptom=self.scenario.symptom)
        return self._diagnoses[ids]

    def is_enough(self, checks: Sequence[str]) -> bool:
        """Whether the checks show the cause or, if there is none, test the likeliest hypothesis.

        Where no hypothesis can be tested, one must be a check that the opening evidence asks for.
        """
        diagnosis = self.diagnosis(checks)
        if self.scenario.cause:
            return self.scenario.cause in roots_of(diagnosis)
        if self._first_to_test:
            return self._first_to_test not in _unsettled(diagnosis)
        return not self._asked_for or any(id in self._asked_for for id in checks)

    @cached_property
    def engine_path(self) -> list[str]:
        """The checks run by always following the best next check, up to `MAX_CHECKS`."""
        path: list[str] = []
        while len(path) < MAX_CHECKS and not self.is_enough(path):
            best = best_next_check(self.diagnosis(path))
            if not best or best.id in path or best.id not in self.scenario.checks:
                break
            path.append(best.id)
        return path

    @cached_property
    def shortest_path(self) -> list[str] | None:
        """The fewest checks that are enough. Only promising checks are tried in combination."""
        scenario = self.scenario
        known = self.engine_path if self.is_enough(self.engine_path) else None
        promising = list(dict.fromkeys([*self.engine_path, *scenario.outputs, *self._asked_for]))
        every = list(dict.fromkeys([*promising, *(scenario.checks if scenario.setting else ())]))
        for size in range(MAX_CHECKS + 1 if known is None else len(known)):
            for checks in islice(combinations(every if size == 1 else promising, size), _MAX_TRIED):
                if self.is_enough(checks):
                    return list(checks)
        return known

    def check_playable(self) -> None:
        cause = self.scenario.cause
        if shown := roots_of(self.diagnosis(())):
            raise BadDrill(
                f"The opening evidence already supports {shown[0]}. Move what shows it to a check."
            )
        shown = roots_of(self._with_everything)
        if (cause not in shown) if cause else shown:
            raise BadDrill(
                f"With every check run, the evidence supports {', '.join(shown) or 'no cause'}, "
                f"and the drill's answer is {cause or '“not decidable”'}."
            )
        if self.shortest_path is None:
            raise BadDrill(f"No {MAX_CHECKS} checks lead to the drill's answer.")

    @cached_property
    def _with_everything(self) -> Diagnosis:
        scenario = self.scenario
        return self.diagnosis(scenario.checks if scenario.setting else scenario.outputs)

    @cached_property
    def _first_to_test(self) -> str | None:
        lasting = _unsettled(self._with_everything)
        return next((each for each in _unsettled(self.diagnosis(())) if each not in lasting), None)

    @cached_property
    def _asked_for(self) -> list[str]:
        found = self.diagnosis(())
        asked = [best_next_check(found), *(each.next_check for each in found.readings)]
        asked += [row.next_check for row in found.rows if row.status == Status.OPEN]
        offered = self.scenario.checks
        return list(dict.fromkeys(each.id for each in asked if each and each.id in offered))

    def _answer(self, check_id: str) -> Source:
        if check_id not in self._answers:
            self._answers[check_id] = source_of(*self.scenario.answer(check_id))
        return self._answers[check_id]


def source_of(name: str, text: str) -> Source:
    data = text.encode()
    return Source(name, name, hashlib.sha256(data).hexdigest(), 0, read([data]))


def best_next_check(diagnosis: Diagnosis) -> NextCheck | None:
    """As on an incident's page, where a reading's check stands in if no row leads."""
    if diagnosis.next_check or diagnosis.leading or not diagnosis.readings:
        return diagnosis.next_check
    return diagnosis.readings[0].next_check


def roots_of(diagnosis: Diagnosis) -> Sequence[str]:
    """The supported causes that nothing else explains."""
    supported = (row for row in diagnosis.rows if row.status == Status.SUPPORTED)
    return list(dict.fromkeys(row.cause for row in supported if not row.explained_by))


def _unsettled(diagnosis: Diagnosis) -> list[str]:
    return [row.cause for row in diagnosis.rows if row.status == Status.OPEN]
