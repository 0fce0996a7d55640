"""The results of DCGM, gpu-burn and nccl-tests on one node, in one form."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from statistics import median

from diagnosis.facts.base import Fact
from diagnosis.facts.benchmarks import GpuBurn, NcclTest, NcclTestHost, Outcome
from diagnosis.facts.gpu import Diagnostic, GpuState
from diagnosis.fitness.requirements import Requirements
from diagnosis.fitness.verdict import ConditionId, Result
from diagnosis.rules.fact_index import Facts
from diagnosis.rules.findings import join_names, pluralize
from diagnosis.rules.performance.nccl_runs import NcclRun
from diagnosis.rules.shared.diagnostics import Run, diagnostic_runs, is_optional, key_of_test

# Healthy GPUs of one model differ by a few percent in a burn.
_SLOW_SHARE = 0.8
# Our own choice. Given no length, gpu-burn stops after ten seconds, before a GPU is hot.
_LEAST_BURN_SECONDS = 60
_UNCHECKED = "The run finished, but checked no values."
_ONE_RANK = "The run had one rank, so it tested no link between GPUs."


@dataclass(frozen=True, eq=False)
class Trial:
    tool: ConditionId
    # Empty for a trial that stands for a whole run.
    test: str
    result: Result
    # The indexes of the GPUs that it is surely about.
    gpus: frozenset[int]
    fact: Fact
    text: str = ""
    # Nothing went wrong, but neither was anything shown.
    is_skip: bool = False


def name_gpus(indexes: frozenset[int] | set[int]) -> str:
    return f"GPU{'s' * (len(indexes) > 1)} {join_names(sorted(indexes), most=8)}"


def dcgm_trials(facts: Facts, present: int, requirements: Requirements) -> Iterator[Trial]:
    """`facts` are one node's."""
    tool, may_skip = ConditionId.DCGM_DIAG, requirements.tests_that_may_skip
    runs = diagnostic_runs(facts)
    in_runs = {id(result) for run in runs for result in run.results}
    # A failure counts even if it was pasted without the table around it.
    for alone in facts.all(Diagnostic):
        if not alone.passed and id(alone) not in in_runs:
            yield _failure(alone, frozenset(alone.gpus or ()))
    for run in runs:
        if not run.output.is_whole:
            text = "The output was cut or filtered, or the run broke off."
            text = text if run.results else "`dcgmi diag` gave no results."
            yield Trial(tool, "", Result.UNKNOWN, frozenset(), run.output, text)
        replaced = _other_boards(facts, run)
        for each in run.results:
            key, gpus = key_of_test(each.test), frozenset(run.gpus_of(each, present))
            if isinstance(each, Diagnostic):
                if not each.passed:
                    yield _failure(each, gpus)
                elif run.output.is_whole:
                    yield Trial(tool, key, Result.PASSED, gpus - replaced, each)
            elif not is_optional(each.test) and key not in may_skip:
                yield Trial(tool, key, Result.UNKNOWN, gpus, each, each.test, is_skip=True)


def _failure(failed: Diagnostic, gpus: frozenset[int]) -> Trial:
    where = f" on {name_gpus(set(failed.gpus))}" if failed.gpus else ""
    why = f": `{failed.reason}`" if failed.reason else ""
    has_run = failed.signals != ("dcgm.test-broke",)
    text = f"The {failed.test} test {'failed' if has_run else 'could not run'}{where}{why}."
    result = Result.FAILED if has_run else Result.UNKNOWN
    return Trial(ConditionId.DCGM_DIAG, key_of_test(failed.test), result, gpus, failed, text)


def _other_boards(facts: Facts, run: Run) -> set[int]:
    """The indexes at which DCGM tested a board that nvidia-smi does not show there."""
    shown = {(s.subject.gpu_index, s.serial) for s in facts.all(GpuState) if s.serial}
    indexes = {index for index, _ in shown}
    tested = (run.output.serials or {}).items()
    return {index for index, serial in tested if index in indexes and (index, serial) not in shown}


def burn_trials(facts: Facts) -> Iterator[Trial]:
    burns = facts.all(GpuBurn)
    for burn in burns:
        index = burn.subject.gpu_index
        name = f"GPU {index}" if index is not None else f"The GPU at position {burn.position}"
        same_run = [b for b in burns if (b.evidence, b.run) == (burn.evidence, burn.run)]
        result, text = _burn_result(burn, same_run)
        if result == Result.PASSED and burn.seconds and burn.seconds < _LEAST_BURN_SECONDS:
            yield _too_short(burn)
            continue
        is_alike = len(same_run) > 1 and all(each.outcome == burn.outcome for each in same_run)
        if is_alike and burn.outcome != Outcome.PASSED:
            name = f"Each of the {len(same_run)} GPUs"
            text += ", so look for one common cause" if result == Result.FAILED else ""
        gpus = frozenset([index] if index is not None else [])
        # Where models are mixed no index is certain, but a run of all of them covers each.
        if index is None and result == Result.PASSED and len(same_run) >= _listed(facts):
            gpus = frozenset([burn.position])
        yield Trial(ConditionId.GPU_BURN, "burn", result, gpus, burn, text and f"{name} {text}.")


def _too_short(burn: GpuBurn) -> Trial:
    text = f"A burn of {burn.seconds} s is no pass. It must last {_LEAST_BURN_SECONDS} s or more."
    tool = ConditionId.GPU_BURN
    return Trial(tool, "burn", Result.UNKNOWN, frozenset(), burn, text, is_skip=True)


def _listed(facts: Facts) -> int:
    return len({state.subject.gpu_index for state in facts.all(GpuState)} - {None})


def _burn_result(burn: GpuBurn, same_run: list[GpuBurn]) -> tuple[Result, str]:
    if burn.outcome == Outcome.FAULTY:
        return Result.FAILED, "computed wrong values"
    if burn.outcome == Outcome.DIED:
        return Result.FAILED, "died during the burn"
    if burn.outcome == Outcome.NOT_STARTED:
        return Result.UNKNOWN, "is untested, because gpu-burn died before doing any work"
    if burn.outcome != Outcome.PASSED:
        return Result.UNKNOWN, "did not work to the end of the burn"
    peers = [b.gflops for b in same_run if b.gflops and b.name == burn.name and b is not burn]
    if burn.gflops and len(peers) > 1 and burn.gflops < _SLOW_SHARE * median(peers):
        return Result.UNKNOWN, f"ran at {burn.gflops / median(peers):.0%} of its peers' speed"
    return Result.PASSED, ""


def nccl_trial(
    run: NcclRun, own: NcclTestHost | None, present: int, requirements: Requirements
) -> Trial:
    """`own` is this node's part in the run, if the run lists its devices."""
    test = run.test
    result, text = _nccl_result(test, requirements.min_bus_bandwidth)
    if run.is_one_rank and test.outcome == Outcome.PASSED:
        is_whole = present == 1 and test.wrong_values == 0
        result, text = Result.PASSED if is_whole else Result.UNKNOWN, _ONE_RANK
    if len(run.members) > 1 and result == Result.FAILED:
        result = Result.UNKNOWN
        text += f" It ran on {len(run.members)} nodes, so test this one alone."
    # CUDA's device numbers need not be nvidia-smi's, so only a run of every GPU names any.
    has_all = own is not None and len(own.gpus) >= present
    line = test.outcome_line or test.lines[1]
    cited = replace(test, lines=(line, line))
    gpus = frozenset(range(present) if has_all else ())
    is_skip = text in (_UNCHECKED, _ONE_RANK) and result == Result.UNKNOWN
    return Trial(ConditionId.NCCL_TESTS, "nccl", result, gpus, cited, text, is_skip)


def _nccl_result(test: NcclTest, least: float | None) -> tuple[Result, str]:
    best = max((speed for _, speed in test.bandwidths), default=test.average_bandwidth)
    if test.outcome == Outcome.FAULTY:
        wrong = pluralize(test.wrong_values, "wrong value") if test.wrong_values else "wrong values"
        return Result.FAILED, f"The run computed {wrong}."
    if test.outcome == Outcome.DIED:
        return Result.FAILED, f"The run failed with `{test.failure}`."
    if test.outcome != Outcome.PASSED:
        return Result.UNKNOWN, "The output stops before the result."
    if test.is_below_minimum:
        return Result.FAILED, "The run fell short of the bandwidth that it was given as a minimum."
    if least and best is None:
        return Result.UNKNOWN, "The output shows no bandwidth."
    if least and best is not None and best < least:
        return Result.FAILED, f"Bus bandwidth reached {best:g} GB/s, and {least:g} is required."
    if test.wrong_values is None:
        return Result.UNKNOWN, _UNCHECKED
    speed = "" if best is None else f" Bus bandwidth reached {best:g} GB/s."
    return Result.PASSED, f"No value was wrong.{speed}"
