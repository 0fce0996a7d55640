"""`sixlayer collect`, and the scripts that it prints, run as a user would run them."""

import gzip
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from diagnosis.rules.shared.operands import is_operand
from incidents.collectors import catalogue, scripts
from tests.diagnosis.support import diagnose
from tests.support.cluster import tool
from tests.support.cluster_scene import NODES, PLANTED
from tests.support.forking import run_forked
from tests.support.marks import IS_CI
from tests.support.servers import free_port, program
from tests.support.sshd import BOOT, XID, printing


def run(*command, stdin="", **environment):
    options = {
        "input": stdin,
        "capture_output": True,
        "text": True,
        "env": os.environ | environment,
    }
    return subprocess.run(list(map(str, command)), **options)


def sixlayer(*arguments, stdin="", **environment):
    return run_forked(arguments, input=stdin, env=os.environ | environment)


@pytest.fixture
def kubeconfig(cluster, tmp_path):
    (path := tmp_path / "config").write_text(cluster.kubeconfig())
    return str(path)


@pytest.fixture
def collect(kubeconfig, tmp_path):
    def collect(arguments, stdin=""):
        fixed = f"collect kubernetes --context test --output {tmp_path}/out.tar.gz {arguments}"
        return sixlayer(*fixed.split(), stdin=stdin, KUBECONFIG=kubeconfig)

    return collect


def leading(path):
    return json.loads(sixlayer("diagnose", path, "--format", "json").stdout)["rows"][0]


def test_a_bundle_goes_straight_into_diagnose(cluster, collect, tmp_path):
    result = collect(f"--namespace ml --node {' '.join(NODES)} --pod wants-small", stdin="y\n")
    assert result.returncode == 0, result.stderr
    assert result.stderr.index(cluster.server) < result.stderr.index("[y/N]")
    assert leading(tmp_path / "out.tar.gz")["cause"] == "allocation.request-exceeds-node"
    assert (tmp_path / "out.tar.gz").stat().st_mode & 0o777 == 0o600


def test_a_bundle_holds_no_secret(cluster, collect, tmp_path):
    result = collect("-n ml --node-selector team=ml --logs --occupancy --redact loading --yes")
    text = gzip.decompress((tmp_path / "out.tar.gz").read_bytes()).decode() + result.stderr
    assert "No CUDA GPUs are available" in text
    assert [
        each for each in (*PLANTED.values(), cluster.tokens["admin"], "loading") if each in text
    ] == []


@pytest.mark.parametrize("answer", ["", "n\n", "\n"])
def test_nothing_is_read_without_a_yes(cluster, collect, tmp_path, answer):
    with cluster.audited() as requests:
        assert collect("--namespace ml --job train", stdin=answer).returncode == 1
    assert requests == []
    assert not (tmp_path / "out.tar.gz").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("-n ML", "not a valid namespace"),
        ("-n ml,", "needs a name"),
        ("-n ml --context other", "It has: test"),
        ("-n ml --owner train", "such as job/train"),
        ("-n ml --occupancy", "needs nodes"),
        ("-n ml --kubeconfig /absent", "no kubeconfig"),
        ("-n ml --output /absent/out.tar.gz", "cannot be written"),
    ],
)
def test_a_mistake_gets_one_clear_line(collect, arguments, message):
    result = collect(f"{arguments} --yes")
    assert (result.returncode, len(result.stderr.splitlines())) == (2, 1)
    assert message in result.stderr


def test_diagnose_loads_no_collector():
    code = "import sys, incidents.cli; print(*sys.modules)"
    loaded = run(sys.executable, "-c", code).stdout.split()
    assert {"kubernetes", "asyncssh", "incidents.collectors"}.isdisjoint(loaded)


def test_the_printed_rbac_is_accepted(cluster):
    manifest = sixlayer("collect", "rbac", "-n", "ml", "--node-selector", "team=ml").stdout
    assert "# RBAC has no label selectors" in manifest
    assert "clusterrolebinding" in cluster.kubectl("apply --dry-run=server -f -", manifest)


@pytest.mark.parametrize("options", [[], ["--kubernetes"]])
def test_the_scripts_are_short_and_clean_posix_sh(options):
    script = sixlayer("collect", "script", *options).stdout
    assert 20 < len(script.splitlines()) < 80
    assert run(program("shellcheck", "shellcheck"), "--shell=sh", "-", stdin=script).stdout == ""


def test_the_host_script_finds_an_xid_and_uses_no_sudo(host):
    host.install(
        {
            "dmesg": printing(f"{BOOT}\n[Mon Jan  5 09:00:00 2026] {XID}"),
            "sinfo": "true",
            "scontrol": "true",
        }
    )
    script = sixlayer("collect", "script").stdout
    output = run("sh", "-s", stdin=script, **host.environment).stdout
    assert diagnose(output).leading.cause == "device.fallen-off-bus"
    assert not (host.folder / "sudo.log").exists()
    run("sh", "-s", "--", "--sudo", stdin=script, **host.environment)
    assert (host.folder / "sudo.log").exists()


def test_the_host_script_survives_a_hanging_nvidia_smi(host, monkeypatch):
    monkeypatch.setattr(catalogue, "SECONDS", 2)
    host.install({"nvidia-smi": "setsid sleep 8 & wait", "sinfo": "true", "scontrol": "true"})
    output = run("sh", "-s", stdin=scripts.host_script(), **host.environment).stdout
    assert output.count("$ nvidia-smi") == 1
    assert "did not finish" in diagnose(output).leading.observation


def test_the_host_script_reads_a_real_slurm(login_node):
    script = scripts.host_script()
    output = run("sh", "-s", login_node.job, stdin=script, **login_node.environment).stdout
    assert diagnose(output).leading.cause == "discovery.slurm-gres-mismatch"
    assert run("sh", "-s", "1;id", stdin=script, **login_node.environment).returncode == 2


@pytest.fixture
def cluster_script(kubeconfig, tmp_path):
    path = f"{Path(tool('kubectl')).parent}:/usr/bin:/bin"
    environment = {"KUBECONFIG": kubeconfig, "PATH": path, "HOME": str(tmp_path)}
    return lambda *arguments: run(
        "sh", "-s", "--", *arguments, stdin=scripts.cluster_script(), **environment
    )


def test_the_kubectl_script_gives_the_cause(cluster_script):
    rows = diagnose(cluster_script("--logs", "ml", "no-request").stdout).rows
    assert ("allocation.no-gpu-request", "supported") in [(row.cause, row.status) for row in rows]
    assert cluster_script("ml;id").returncode == cluster_script().returncode == 2


def test_the_kubectl_script_keeps_values_out(cluster_script):
    output = cluster_script("ml").stdout
    secrets = [planted for name, planted in PLANTED.items() if not name.startswith("other")]
    assert [planted for planted in secrets if planted in output] == []
    assert "NCCL_DEBUG:" in output


def test_the_kubectl_script_names_no_other_tenant_and_keeps_the_operands(cluster_script, cluster):
    output = cluster_script("ml").stdout
    assert PLANTED["other tenant"] not in output
    assert PLANTED["other tenant's pod"] not in output
    listed = output.partition("get pods -A")[2]
    pods = cluster.kubectl("get pods -n gpu-operator -o name").replace("pod/", "").split()
    assert [pod for pod in pods if pod in listed] == list(filter(is_operand, pods)) != []
    assert "no-request" in listed


def test_the_kubectl_script_uses_the_service_account_of_its_pod(cluster, tmp_path):
    """The account's files are on a filesystem that only the script sees."""
    (account := tmp_path / "account").mkdir()
    (account / "token").write_text(cluster.tokens["admin"])
    (account / "ca.crt").write_text(cluster.authority)
    (script := tmp_path / "collect.sh").write_text(scripts.cluster_script())
    in_pod = (
        "mount -t tmpfs tmpfs /var/run && mkdir -p /var/run/secrets/kubernetes.io && "
        'cp -r "$0" /var/run/secrets/kubernetes.io/serviceaccount && sh "$1" --logs ml no-request'
    )
    result = run(
        *(program("unshare", "util-linux"), "--map-root-user", "--mount"),
        *("sh", "-c", in_pod, account, script),
        PATH=f"{Path(tool('kubectl')).parent}:/usr/bin:/bin",
        HOME=str(tmp_path),
        KUBECONFIG="",
        KUBERNETES_SERVICE_HOST="127.0.0.1",
        KUBERNETES_SERVICE_PORT=str(cluster.port),
        # Where kubectl goes if it does not use the account, instead of localhost:8080.
        KUBERNETES_MASTER=f"http://127.0.0.1:{free_port()}",
    )
    if not result.stdout and not IS_CI:
        pytest.skip("This account may not mount a filesystem in a namespace of its own.")
    rows = diagnose(result.stdout).rows
    assert ("allocation.no-gpu-request", "supported") in [(row.cause, row.status) for row in rows]


def test_the_kubectl_script_in_a_pod_says_what_did_not_answer(tmp_path, monkeypatch):
    monkeypatch.setattr(scripts, "POD_SECONDS", 0.05)
    (kubectl := tmp_path / "kubectl").write_text("#!/bin/sh\nexec sleep 30\n")
    kubectl.chmod(0o755)
    environment = {"PATH": f"{tmp_path}:/usr/bin:/bin", "KUBERNETES_SERVICE_HOST": "127.0.0.1"}
    output = run("sh", "-s", "ml", stdin=scripts.cluster_script(), **environment).stdout
    assert output.count("no whole answer") == output.count("$ kubectl") > 0
    assert "no whole answer" in diagnose(output).notes[0].text
