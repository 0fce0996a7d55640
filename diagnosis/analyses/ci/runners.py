"""Whether failures follow one runner, beyond what chance or a broken commit would give."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence, Set
from math import comb

from diagnosis.analyses.ci.runs import Run

LEAST_FAILURES = 3
# A runner that always fails where no other ever does needs less proof than an intermittent one.
_CHANCE_IF_CLEAN, _CHANCE = 0.05, 0.005
_TIMES_WORSE = 4
# A runner is compared only with those that differ in none of these.
_ALIKE = ("job", "gpu_model", "driver", "cuda")


def following_a_runner(
    runs: Sequence[Run], failed: Set[Run], ranks: Mapping[str, int]
) -> Iterator[tuple[list[Run], str]]:
    """Each group of failed runs that one runner explains, with the counts that show it."""
    groups = defaultdict(list)
    for run in runs:
        if run["runner"]:
            groups[tuple(run[name] for name in _ALIKE)].append(run)
    for peers in groups.values():
        by_runner = defaultdict(list)
        for run in peers:
            if run in failed:
                by_runner[run["runner"]].append(run)
        for own in by_runner.values():
            if len(own) >= LEAST_FAILURES and (
                counts := _stands_out(own, peers, failed, ranks, is_alone=len(by_runner) == 1)
            ):
                yield own, counts


def _stands_out(
    own: list[Run], peers: list[Run], failed: Set[Run], ranks: Mapping[str, int], is_alone: bool
) -> str | None:
    # Only over the same stretch of the same branches: other commits prove nothing about these.
    runner, branches = own[0]["runner"], {run["branch"] for run in own}
    low, high = (pick(ranks[run["commit"]] for run in own) for pick in (min, max))
    during = [r for r in peers if low <= ranks[r["commit"]] <= high and r["branch"] in branches]
    others = [run for run in during if run["runner"] != runner]
    here, elsewhere = len(during) - len(others), sum(run in failed for run in others)
    if not others or len(own) * len(others) < _TIMES_WORSE * elsewhere * here:
        return None
    limit = _CHANCE_IF_CLEAN if is_alone and len(own) == here else _CHANCE
    if _by_chance(len(own), here, elsewhere, len(others)) > limit:
        return None
    return (
        f"{len(own):,} of {here:,} runs on `{runner}`, against {elsewhere:,} of {len(others):,} on "
        "other runners with the same GPU, driver and CUDA"
    )


def _by_chance(failures: int, runs: int, other_failures: int, other_runs: int) -> float:
    """Fisher's exact test, one-sided."""
    total = failures + other_failures
    ways = sum(
        comb(runs, here) * comb(other_runs, total - here)
        for here in range(failures, min(runs, total) + 1)
    )
    return ways / comb(runs + other_runs, total)
