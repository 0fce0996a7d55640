"""One collection from a GPU host or a Slurm login node."""

import re
import shlex
from datetime import UTC, datetime, timedelta
from functools import cached_property

from diagnosis.checks import containers, host, slurm
from diagnosis.checks.check import Check, RunsOn
from diagnosis.checks.driver_container import IN_PLACE_OF, NVIDIA_SMI, PROBE
from diagnosis.facts.hosts import host_list
from incidents.collectors import catalogue
from incidents.collectors.reading import Collected, Ledger, Outcome, Result, Stopped
from incidents.collectors.scope import Focus, Scope
from incidents.collectors.scripts import BEGIN, GUARD_REFUSAL
from incidents.collectors.ssh.connection import CommandResult, Session, connect
from incidents.collectors.ssh.credentials import Address, Login

# Extra time after the host's own `timeout`, for a process that cannot be killed.
GRACE_SECONDS = 3
_TIMED_OUT = (124, 137, -9)
_NOT_INSTALLED = re.compile(r"(?:: |^)([\w-]+): (?:command )?not found$", re.MULTILINE)
_REFUSED = re.compile(
    r"Operation not permitted|[Pp]ermission denied|^sudo: |^Sorry, user|insufficient permissions"
    r"|^No journal files",
    re.MULTILINE,
)
_REFUSAL_BYTES = 600
_LAUNCHER = re.compile(r"^(?:sudo -n )?(?:chroot \S+ )?")
# Matches both `|` and spaces, because a host's guard script runs its own copy of the command, which
# may be an older one with aligned columns.
_OUT_OF_SERVICE = re.compile(
    r"^(\w[\w.-]*)[ |]+[^\s|]+[ |]+(?:drain|down|fail|inval)", re.MULTILINE
)
# The controller forgets a job minutes after its end, and then only the accounting knows.
_JOB_NODES = {
    slurm.JOB: re.compile(r"(?:\sNodeList=|UnavailableNodes:)(\w\S*)"),
    slurm.ACCOUNTING: re.compile(r"^\d.*\|(\w[^|\s]*)$", re.MULTILINE),
}

# Obstacles that a name would remove, where the others need another agreement.
NO_NODE, NO_JOB = "the node is not known", "the job is not known"


def checks_for(place: RunsOn, focus: Focus) -> list[Check]:
    return [
        check
        for check in catalogue.runnable(place)
        if (check.id in focus.checks if focus.checks else check not in catalogue.ON_DEMAND)
        if focus.slurm_job or not catalogue.needs_job(check)
    ]


def obstacle(place: RunsOn, scope: Scope, focus: Focus) -> str | None:
    """Why the agreement does not cover this, if it does not."""
    if place == RunsOn.HOST and focus.node not in scope.nodes:
        return f"node {focus.node} is not agreed" if focus.node else NO_NODE
    return None if checks_for(place, focus) else NO_JOB


def preview(place: RunsOn, scope: Scope, focus: Focus) -> list[str]:
    """Every command that `collect` may run."""
    checks = checks_for(place, focus)
    lines = [f"`{_command(check, scope, focus)}`" for check in checks]
    if host.KERNEL_LOG in checks:
        lines += [
            f"`{_command(host.UPTIME, scope, focus)}`",
            f"If dmesg is restricted: `{_command(host.KERNEL_JOURNAL, scope, focus)}`",
            f"If it restarted in the window: `{_command(host.PREVIOUS_BOOT, scope, focus)}`",
        ]
    if stand_ins := [IN_PLACE_OF[check] for check in checks if check in IN_PLACE_OF]:
        lines.append(f"`{PROBE.command}`")
        lines += (f"With a driver container: `{_command(c, scope, focus)}`" for c in stand_ins)
    return lines


def collect(login: Login, place: RunsOn, scope: Scope, focus: Focus, ledger: Ledger) -> Collected:
    if why := obstacle(place, scope, focus):
        raise Stopped(f"Nothing was read: {why}.")
    address = Address.parse(login.address, focus.node)
    name = focus.node if place == RunsOn.HOST else re.sub(r"[^\w.-]", "-", address.host)
    with connect(login, focus.node, ledger) as session:
        shell = _Shell(session, name, scope, focus, ledger)
        for check in checks_for(place, focus):
            if check == host.KERNEL_LOG:
                shell.kernel_log()
            elif check in IN_PLACE_OF and shell.has_driver_container:
                shell.run(IN_PLACE_OF[check])
            elif check != containers.TOOLKIT or not shell.absent >= set(catalogue.ENGINES):
                shell.run(check)
    # A job that waits has no nodes, and may wait for one that is out of service.
    if not focus.node and (not focus.slurm_job or "JobState=PENDING" in "".join(shell.text)):
        shell.collected.nodes = shell.collected.nodes or shell.unhealthy_nodes
    shell.text.append(f"{shell.prompt} exit\n")
    file = f"hosts/{name}.txt" if place == RunsOn.HOST else "slurm/controller.txt"
    shell.collected.add(file, *shell.text)
    shell.collected.record_missing(file)
    return shell.collected


def _command(check: Check, scope: Scope, focus: Focus) -> str:
    return catalogue.command_of(check, scope.allows_sudo, shlex.quote(focus.slurm_job))


class _Shell:
    def __init__(self, session: Session, name: str, scope: Scope, focus: Focus, ledger: Ledger):
        self.session, self.scope, self.focus, self.ledger = session, scope, focus, ledger
        self.name, self.prompt = name, f"sixlayer@{name}:~$"
        self.collected = Collected()
        self.text = [f"# sixlayer: read over SSH at {datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}.\n"]
        self.has_hung = self.has_run = False
        self.unhealthy_nodes: list[str] = []
        self.absent: set[Check] = set()

    @cached_property
    def has_driver_container(self) -> bool:
        return self.run(PROBE, is_optional=True) == NVIDIA_SMI

    def kernel_log(self) -> None:
        if self.run(host.KERNEL_LOG, is_optional=True) is None:
            self.run(host.KERNEL_JOURNAL)
        found = re.match(r"\d{1,10}(?=\.)", self.run(host.UPTIME) or "")
        if not found:
            self.collected.note_missing(f"uptime on {self.name}", "so a restart would go unnoticed")
        started = found and datetime.now(UTC) - timedelta(seconds=int(found[0]))
        if started and self.focus.window_start and started >= self.focus.window_start:
            when = f"{started:%Y-%m-%dT%H:%MZ}"
            self.text.append(f"# sixlayer: the host restarted at {when}, after the window began\n")
            self.run(host.PREVIOUS_BOOT)

    def run(self, check: Check, is_optional: bool = False) -> str | None:
        """Its output, or None if that is missing."""
        command, what = _command(check, self.scope, self.focus), f"{check.id} on {self.name}"
        if not self.session.is_open or (self.has_hung and "nvidia-smi" in command):
            why = "nvidia-smi hangs" if self.session.is_open else "the connection broke"
            self.collected.note_missing(what, f"not tried, as {why}")
            return None
        self.ledger.begin(command)
        seconds = catalogue.seconds_for(check)
        result = self.session.run(
            self._wrapped(check, command), seconds + catalogue.KILL_SECONDS + GRACE_SECONDS
        )
        login, has_begun, output = result.output.decode(errors="replace").partition(f"{BEGIN}\n")
        if not has_begun:
            self._never_ran(what, is_refused=GUARD_REFUSAL in login)
            return None
        output, self.has_run = output.rstrip(), True
        self.ledger.end(outcome := _outcome(check, result, output))
        if check != PROBE or output == NVIDIA_SMI:
            self._write(command, output, outcome, seconds)
        if outcome.result == Result.ABSENT:
            self.absent.add(check)
        if outcome.is_missing and not is_optional:
            self.collected.note_missing(what, outcome.detail)
        if check == slurm.NODES:
            self.unhealthy_nodes = list(dict.fromkeys(_OUT_OF_SERVICE.findall(output)))
        if check in _JOB_NODES and not self.collected.nodes:
            lists = _JOB_NODES[check].findall(output)
            self.collected.nodes = list(dict.fromkeys(n for each in lists for n in host_list(each)))
        return None if outcome.is_missing else output

    def _never_ran(self, what: str, is_refused: bool) -> None:
        why = "the host's guard refused it" if is_refused else "the login did not run it"
        self.ledger.end(Outcome(Result.DENIED if is_refused else Result.FAILED, why))
        if not is_refused and not self.has_run:
            raise Stopped(
                f"The login on {self.name} runs no commands. Check its shell and password."
            )
        self.collected.note_missing(what, why)

    def _wrapped(self, check: Check, command: str) -> str:
        """The command with a timeout and a final tag. A host's guard script reads only the tag."""
        script = (
            f"echo {BEGIN}; exec 2>&1; export PATH=$PATH:{catalogue.EXTRA_PATH} LC_ALL=C; {command}"
        )
        limit = f"timeout -k {catalogue.KILL_SECONDS} {catalogue.seconds_for(check)}"
        tag = f"sixlayer:{catalogue.name_for_guard(check)}:{self.focus.slurm_job}"
        return f"{limit} sh -c {shlex.quote(script)} {tag}"

    def _write(self, command: str, output: str, outcome: Outcome, seconds: int) -> None:
        self.text.append(f"{self.prompt} {command}\n{output}{chr(10) * bool(output)}")
        if outcome.result == Result.TIMED_OUT:
            program = _LAUNCHER.sub("", command).partition(" ")[0]
            self.has_hung |= program == "nvidia-smi"
            self.text.append(f"# sixlayer: {program} did not finish in {seconds} s\n")
        if outcome.result in (Result.CUT, Result.TIMED_OUT, Result.FAILED):
            self.text.append("[truncated]\n")


def _outcome(check: Check, result: CommandResult, output: str) -> Outcome:
    size = len(output.encode())
    if result.is_cut:
        return Outcome(Result.CUT, f"cut at {catalogue.MAX_OUTPUT_BYTES >> 20} MiB", size)
    # Sampling is ended by its own `timeout`.
    if result.is_late or (
        result.status in _TIMED_OUT and not (check.id == host.GPU_SAMPLES.id and output)
    ):
        return Outcome(Result.TIMED_OUT, f"no end in {catalogue.seconds_for(check)} s", size)
    if result.status is None:
        return Outcome(Result.FAILED, "the connection broke", size)
    absent = _NOT_INSTALLED.search(output) if size < _REFUSAL_BYTES else None
    if absent and check.reader != host.KERNEL_LOG.reader:
        return Outcome(Result.ABSENT, f"{absent[1]} is not installed", size)
    if absent:
        return Outcome(Result.FAILED, f"{absent[1]} is not installed", size)
    if size < _REFUSAL_BYTES and _REFUSED.search(output):
        return Outcome(Result.DENIED, "not permitted", size)
    # Without the right group, journalctl shows nothing and does not fail.
    if check in (host.KERNEL_JOURNAL, host.PREVIOUS_BOOT) and "kernel: " not in output:
        return Outcome(Result.FAILED, "the journal shows no such lines to this user", size)
    return Outcome(Result.READ, f"exit status {result.status}" if result.status else "", size)
