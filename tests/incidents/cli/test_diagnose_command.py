"""`sixlayer diagnose` and `sixlayer redact`, run as a user runs them."""

import hashlib
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import diagnosis
from tests.support.forking import run_forked

LOG = (
    "HF_TOKEN=planted123\n[ 9.000000] NVRM: Xid (PCI:0000:3b:00): 79, GPU has fallen off the bus.\n"
)


def run(*arguments, stdin=""):
    return run_forked(arguments, env=os.environ, input=stdin)


def test_json_follows_the_contract():
    result = json.loads(run("diagnose", "-", "--format", "json", stdin=LOG).stdout)
    (evidence,), (row,) = result["evidence"], result["rows"]
    stored = run("redact", "-", stdin=LOG).stdout

    assert result.keys() >= {"schema", "gpus", "layers", "readings", "notes"}
    assert stored == LOG.replace("planted123", "[secret-1]")
    assert (evidence["sha256"], evidence["redactions"]) == (
        hashlib.sha256(stored.encode()).hexdigest(),
        1,
    )
    assert row["citations"] == [
        {"evidence_id": evidence["id"], "evidence": "stdin", "lines": [2, 2]}
    ]
    assert row["next_check"].keys() >= {"id", "layer", "command", "look_for"}
    assert (row["status"], row["explained_by"], row["subject_ref"]["kind"]) == (
        "supported",
        None,
        "gpu",
    )


@pytest.mark.parametrize(
    ("format", "mark"), [("table", "[supported]"), ("markdown", "| supported |")]
)
def test_text_output_has_the_four_columns(format, mark):
    output = run("diagnose", "-", "--format", format, stdin=LOG).stdout
    for expected in ("Observation", "Hypothesis", "Next check", "Owner", "stdin:2", mark):
        assert expected in output


def test_readable_text_with_no_rows_succeeds_and_says_what_to_supply():
    result = run("diagnose", "-", stdin="hello\n")
    assert (result.returncode, "Supply" in result.stdout) == (0, True)


@pytest.mark.parametrize("command", ["diagnose", "redact"])
@pytest.mark.parametrize(
    ("content", "why"), [(b"", "empty"), (bytes(range(256)), "binary"), (None, "No such file")]
)
def test_nothing_readable_exits_2_with_one_line(tmp_path, command, content, why):
    if content is not None:
        (tmp_path / "file").write_bytes(content)
    result = run(command, tmp_path / "file")
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert why in result.stderr


def test_a_folder_is_read_and_its_bad_files_are_listed(tmp_path):
    (tmp_path / "kern.log").write_text(LOG)
    (tmp_path / "core").write_bytes(bytes(range(256)))
    (tmp_path / "link").symlink_to(tmp_path / "kern.log")
    result = diagnosis.diagnose([tmp_path])
    assert result == json.loads(run("diagnose", tmp_path, "--format", "json").stdout)
    assert [Path(each["name"]).name for each in result["skipped"]] == ["core", "link"]
    assert len(result["rows"]) == 1


def test_a_secret_in_the_symptom_is_not_repeated():
    output = run("diagnose", "-", "--symptom", "slow with HF_TOKEN=planted123", stdin="x\n").stdout
    assert "HF_TOKEN=[secret-1]" in output


def test_an_extra_pattern_is_applied_or_refused():
    assert run("redact", "-", "--redact", r"ACME-\d+", stdin="ACME-7\n").stdout == "[secret-1]\n"
    assert "not a valid RE2 pattern" in run("redact", "-", "--redact", "(").stderr


def test_diagnose_imports_neither_django_nor_kubernetes():
    code = "import sys, incidents.cli as c; c.main(['diagnose', '-']); print(*sys.modules)"
    output = subprocess.run(
        [sys.executable, "-c", code], input=LOG, capture_output=True, text=True
    ).stdout
    assert "diagnosis.reasoning" in output.split()
    assert not {"django", "celery", "kubernetes"} & set(output.split())
