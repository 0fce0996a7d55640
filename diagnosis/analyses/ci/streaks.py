"""Unbroken runs of one test's failures, and what set them off."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from itertools import groupby

from diagnosis.analyses.ci.runs import SETTINGS, Kind, Run, Verdict, short

# A streak counts when the test's other failures would give one this long less often than this.
_CHANCE = 0.02
_MOSTLY = 0.8


def lanes(runs: Sequence[Run], *names: str) -> list[list[Run]]:
    found = defaultdict(list)
    for run in runs:
        found[tuple(run[name] for name in names)].append(run)
    return list(found.values())


def streaks_in(lane: Sequence[Run], failed: Set[Run]) -> list[list[Run]]:
    return [list(runs) for has_failed, runs in groupby(lane, failed.__contains__) if has_failed]


@dataclass
class Trials:
    """The runs of one test that infrastructure does not explain, in the order of their commits."""

    runs: Sequence[Run]
    failed: Set[Run]
    flaky: Set[Run]
    ranks: Mapping[str, int]

    def verdicts(self) -> Iterator[tuple[list[Run], Verdict]]:
        """A run may come up twice. Its first verdict is the better one."""
        by_setting: dict[Run, list[tuple[str, list[Run], list[Run]]]] = defaultdict(list)
        for name in SETTINGS:
            for streak, passes in self._apart_from_other_values(name):
                for run in streak:
                    by_setting[run].append((name, streak, passes))
        done: set[Run] = set()
        for run, found in by_setting.items():
            if run not in done:
                _, streak, passes = max(found, key=lambda each: len(each[1]))
                names = [name for name, other, _ in found if other == streak]
                done.update(streak)
                yield streak, self._goes_with(names, streak, passes)
        rest = [run for run in self.runs if run not in done]
        for lane in lanes(rest, "job", "branch"):
            streaks = streaks_in(lane, self.failed - self.flaky)
            for streak in streaks:
                yield streak, self._after_a_pass(streak, self._is_lasting(streak, lane, streaks))

    def _is_lasting(self, streak: list[Run], lane: list[Run], streaks: list[list[Run]]) -> bool:
        others = len(streaks) - 1 + sum(run in self.flaky for run in lane)
        rate = others / max(1, len(lane) - len(streak))
        return len(streak) > 1 and min(1, rate) ** len(streak) * len(lane) < _CHANCE

    def _apart_from_other_values(self, name: str) -> Iterator[tuple[list[Run], list[Run]]]:
        """Streaks with one value of a setting, while runs with another value passed."""
        known = [run for run in self.runs if run[name]]
        if len({run[name] for run in known}) < 2:
            return
        for lane in lanes(known, name, "branch"):
            streaks = streaks_in(lane, self.failed - self.flaky)
            for streak in streaks:
                if not self._is_lasting(streak, lane, streaks):
                    continue
                first, low, high = streak[0], self._rank(streak[0]), self._rank(streak[-1])
                others = [
                    run
                    for run in known
                    if low <= self._rank(run) <= high
                    and run[name] != first[name]
                    and run["branch"] == first["branch"]
                ]
                passes = [run for run in others if run not in self.failed]
                if passes and len(passes) >= _MOSTLY * len(others):
                    yield streak, passes

    def _goes_with(self, names: list[str], streak: list[Run], passes: list[Run]) -> Verdict:
        first, name = streak[0], names[0]
        setting = " and ".join(f"{SETTINGS[each]} `{short(first[each])}`" for each in names)
        others = ", ".join(f"`{short(value)}`" for value in sorted({r[name] for r in passes})[:3])
        seen = f"It fails with {setting}, and passes with {others} over the same commits."
        if good := self._last_pass(first, name):
            since = f"With this setting it last passed on `{short(good['commit'])}`."
            return Verdict(Kind.REGRESSION, f"{seen} {since}", name, good.id, first.id)
        if doubt := self._runner_in_doubt(streak):
            return Verdict(Kind.UNDETERMINED, f"{seen} {doubt}", name)
        if names == ["gpu_model"]:
            return Verdict(Kind.UNDETERMINED, f"{seen} It has never passed on this GPU.", name)
        good = min(
            passes, key=lambda run: (self._rank(run), sum(run[n] != first[n] for n in SETTINGS))
        )
        reason = f"{seen} Look at that change before the code."
        return Verdict(Kind.REGRESSION, reason, name, good.id, first.id)

    def _after_a_pass(self, streak: list[Run], is_lasting: bool) -> Verdict:
        first = streak[0]
        if not (good := self._last_pass(first, "job")):
            return Verdict(Kind.UNDETERMINED, "No earlier run of this job is known to pass it.")
        kind, doubt = Kind.UNDETERMINED, self._runner_in_doubt(streak)
        if len(streak) == 1:
            reason = "It failed once, and has not run again on this commit. Run it again."
        elif not is_lasting:
            reason = (
                "It failed in a row, but it fails often enough for that to be chance. Run one of "
                "these commits again."
            )
        else:
            kind = Kind.UNDETERMINED if doubt else Kind.REGRESSION
            reason = (
                f"It passed on `{short(good['commit'])}`, then failed in one run after another "
                f"from `{short(first['commit'])}`. {doubt}"
            )
        return Verdict(kind, reason.strip(), "", good.id, first.id)

    def _last_pass(self, first: Run, same: str) -> Run | None:
        """On its own branch, or else on the branch that runs most, which it likely came from."""
        earlier = self.runs[: self.runs.index(first)]
        passes = [run for run in earlier if run not in self.failed and run[same] == first[same]]
        own = [run for run in passes if run["branch"] == first["branch"]]
        found = own or max(lanes(passes, "branch"), key=len, default=[])
        return found[-1] if found else None

    def _runner_in_doubt(self, streak: list[Run]) -> str:
        runner = streak[0]["runner"]
        if not runner or any(run["runner"] != runner for run in streak):
            return ""
        if any(run["runner"] == runner and run not in self.failed for run in self.runs):
            return ""
        return f"Only `{runner}` ran it so, and it never passed there. Try another runner."

    def _rank(self, run: Run) -> int:
        return self.ranks[run["commit"]]
