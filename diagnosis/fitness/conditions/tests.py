"""The tests that a person ran. A test that was skipped, cut short or run too early is no pass."""

from collections.abc import Iterable

from diagnosis.fitness.conditions.judgement import Judgement
from diagnosis.fitness.node import Node
from diagnosis.fitness.trials import Trial, name_gpus
from diagnosis.fitness.verdict import ConditionId, Result
from diagnosis.rules.findings import join_names
from diagnosis.rules.shared.diagnostics import LEVEL_TESTS

# The level that NVIDIA gives for use after a fault.
_SUGGESTED_LEVEL = 3
_TOO_EARLY = "It has not been run since the last fault or repair."


def _passes(node: Node, tool: ConditionId) -> list[Trial]:
    own = (t for t in node.sorted.trials if t.tool == tool and t.result == Result.PASSED)
    return [each for each in own if node.is_fresh(each.fact)]


def _untested(node: Node, passes: Iterable[Trial]) -> set[int]:
    return set(range(node.listed)).difference(*(each.gpus for each in passes))


def _all(node: Node) -> str:
    return "the GPU" if node.listed == 1 else f"all {node.listed} GPUs"


def _standing(node: Node, found: Judgement, tool: ConditionId) -> list[Trial]:
    """Add the tool's failures and unfinished runs, and return the passes that count."""
    passes = _passes(node, tool)
    own = [each for each in node.sorted.trials if each.tool == tool]
    for trial in (each for each in own if each.result == Result.FAILED):
        found.fail(trial.text, trial.fact)
        rivals = (p for p in passes if p.test == trial.test and p.gpus & trial.gpus)
        output = node.order.output_of(trial.fact)
        others = (p.fact for p in rivals if node.order.output_of(p.fact) != output)
        if any(not node.order.is_after(trial.fact, each) for each in others):
            found.remark("Another run passed, but nothing shows that it was the later one.")
    for trial in (each for each in own if each.result == Result.UNKNOWN and not each.is_skip):
        found.doubt(trial.text, trial.fact)
    ended = [each for each in node.sorted.ended_trials if each.tool == tool]
    if failures := [each.fact for each in ended if each.result == Result.FAILED]:
        found.is_required = True
        found.remark("An earlier run failed.", *failures)
    if not passes and all(each.result == Result.PASSED for each in own):
        early = [each.fact for each in (*own, *ended) if each.result == Result.PASSED]
        found.lack(_TOO_EARLY if early else "No result was supplied.", *early[-1:])
    return passes


def dcgm_diag(node: Node, found: Judgement) -> None:
    tool, level = ConditionId.DCGM_DIAG, node.requirements.dcgm_level
    found.commands.append(f"dcgmi diag -r {max(level, _SUGGESTED_LEVEL)}")
    # One test under load is enough, and DCGM cannot run its own on desktop cards.
    found.is_required = bool(_untested(node, _passes(node, ConditionId.GPU_BURN)))
    passes = _standing(node, found, tool)

    def of(test: str) -> list[Trial]:
        return [each for each in passes if each.test == test]

    skips = [
        each
        for each in node.sorted.trials
        if each.tool == tool and each.is_skip
        if (each.gpus or set(range(node.listed))) & _untested(node, of(each.test))
    ]
    if skips:
        names = join_names(list(dict.fromkeys(each.text for each in skips)), most=8)
        found.doubt(f"Skipped or unfinished, which is no pass: {names}.", *(s.fact for s in skips))
    if not passes:
        if found.is_required:  # Whoever ran a short burn will ask why it did not do instead.
            _add_skips(node, found, ConditionId.GPU_BURN, passes)
        return
    not_needed = {s.test for s in skips} | node.requirements.tests_that_may_skip
    needed = [test for at in range(level + 1) for test in LEVEL_TESTS.get(at, ())]
    if absent := [test for test in needed if not of(test) and test not in not_needed]:
        text = f"Level {level} is required, and the run lacks {join_names(absent, most=8)}."
        found.lack(text, passes[0].fact)
    for test in (each for each in needed if of(each) and each not in not_needed):
        if untested := _untested(node, of(test)):
            found.lack(f"No pass covers {name_gpus(untested)}.", of(test)[0].fact)
    reached = max(
        at
        for at in LEVEL_TESTS
        if all(not _untested(node, of(t)) for up in range(1, at + 1) for t in LEVEL_TESTS[up])
    )
    cited = [of(test)[-1].fact for tests in LEVEL_TESTS.values() for test in tests if of(test)]
    says = (
        f"The tests of level {reached}" if reached >= level else "The tests that were not skipped"
    )
    found.accept(f"{says} passed on {_all(node)}.", *(cited or [passes[0].fact]))


def gpu_burn(node: Node, found: Judgement) -> None:
    found.commands.append("./gpu_burn 600")
    found.is_required = False
    passes = _standing(node, found, ConditionId.GPU_BURN)
    _add_skips(node, found, ConditionId.GPU_BURN, passes)
    _cover(node, found, passes, f"No wrong value was computed on {_all(node)}.")


def nccl_tests(node: Node, found: Judgement) -> None:
    gpus = node.listed if node.listings or node.count > 1 else "$(nvidia-smi -L | grep -c ^GPU)"
    found.commands.append(f"./all_reduce_perf -b 8 -e 1G -f 2 -c 1 -g {gpus}")
    found.is_required = node.requirements.min_bus_bandwidth is not None and node.listed > 1
    passes = _standing(node, found, ConditionId.NCCL_TESTS)
    _add_skips(node, found, ConditionId.NCCL_TESTS, passes)
    whole = [each for each in passes if each.gpus] or passes
    _cover(node, found, whole[-1:], whole[-1].text if whole else "")


def _add_skips(node: Node, found: Judgement, tool: ConditionId, passes: list[Trial]) -> None:
    """Runs that showed nothing. They matter only where no other run passed."""
    for trial in () if passes else node.sorted.trials:
        if trial.is_skip and trial.tool == tool:
            found.lack(trial.text, trial.fact)


def _cover(node: Node, found: Judgement, passes: list[Trial], text: str) -> None:
    cited = [each.fact for each in passes]
    if not passes:
        return
    if untested := _untested(node, passes):
        is_some = len(untested) < node.listed
        found.lack(f"No pass covers {name_gpus(untested) if is_some else _all(node)}.", *cited[:1])
    else:
        found.accept(text, *cited)
