"""No input crashes the engine, and none makes it expand or fetch anything."""

import contextlib
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from diagnosis import Unreadable
from diagnosis.intake import redact_text
from diagnosis.render import RENDERERS
from tests.diagnosis.support import CASES, diagnose, tar_of
from tests.support.marks import IS_CI

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=300 if IS_CI else 60)
REAL_LINES = sorted(
    {line for path in CASES.glob("*/evidence/*") for line in path.read_text().split("\n")}
)
MAGIC = [
    b"",
    b"\x1f\x8b\x08",
    b"PK\x03\x04",
    b"\xff\xfe",
    b"BZh91AY",
    b"\xfd7zXZ\0",
    tar_of({"a": "text"})[:40],
    b"\0" * 257 + b"ustar",
]


@seeded
@given(st.sampled_from(MAGIC), st.binary(max_size=600))
def test_any_bytes_are_diagnosed_or_refused(magic, rest):
    with contextlib.suppress(Unreadable):
        assert json.loads(RENDERERS["json"](diagnose(magic + rest)))["schema"] == 1


@seeded
@given(
    st.lists(st.sampled_from(REAL_LINES) | st.text(max_size=30), min_size=1, max_size=40),
    st.text(max_size=40),
)
def test_any_mix_of_real_lines_gives_well_formed_rows(lines, symptom):
    diagnosis = diagnose("first\nsecond\n" + "\n".join(lines), symptom=symptom)
    supported = {row.id for row in diagnosis.rows if row.status == "supported"}
    assert len({row.id for row in diagnosis.rows}) == len(diagnosis.rows)
    for row in diagnosis.rows:
        assert row.observation
        assert row.citations or row.status == "open"
        assert row.explained_by is None or row.explained_by in supported - {row.id}
    assert all(render(diagnosis) for render in RENDERERS.values())


@seeded
@given(
    st.lists(
        st.sampled_from(
            [
                *"\n :=\"'\\{}[]-|",
                "password",
                "name",
                "value",
                "data",
                "kind: Secret",
                "HF_TOKEN",
                "x1",
            ]
        ),
        max_size=30,
    )
)
def test_redaction_never_moves_a_line(pieces):
    text = "".join(pieces)
    assert redact_text(text).count("\n") == text.count("\n")


def test_xml_entities_are_neither_expanded_nor_fetched(tmp_path):
    private = tmp_path / "private.txt"
    private.write_text("private text")
    diagnosis = diagnose(
        f'<!DOCTYPE x [<!ENTITY file SYSTEM "{private.as_uri()}"><!ENTITY a "expanded">]>\n'
        '<nvidia_smi_log>\n<gpu id="00000000:3B:00.0">\n<product_name>&a;&file;</product_name>\n</gpu>\n</nvidia_smi_log>\n'
    )
    assert [gpu.name for gpu in diagnosis.gpus] == [None]


def test_a_yaml_alias_bomb_costs_only_itself():
    levels = "".join(f"l{n}: &l{n} [{', '.join([f'*l{n - 1}'] * 9)}]\n" for n in range(1, 60))
    bomb = f"apiVersion: v1\nl0: &l0 {{containers: [a]}}\n{levels}"
    assert (
        diagnose(f"{bomb}\nTorch not compiled with CUDA enabled\n").leading.cause
        == "application.cpu-only-build"
    )


@pytest.mark.usefixtures("deep_stack")
def test_deep_nesting_costs_only_itself():
    nested = '{"containers": ' + "[" * 200_000
    assert (
        diagnose(f"{nested}\nTorch not compiled with CUDA enabled\n").leading.status == "supported"
    )


def test_evidence_stays_text_in_markdown():
    text = "CUDA error: no kernel image is available ` | <img src=x> [a](b)\n"
    markdown = RENDERERS["markdown"](diagnose(files={"<b>|x.log": text}))
    row = next(line for line in markdown.splitlines() if "no kernel image" in line)
    assert row.replace("\\|", "").count("|") == 7
    assert "`CUDA error: no kernel image is available ' \\| <img src=x> [a](b)`" in row
    assert "<b>" not in markdown


def test_a_name_from_evidence_never_becomes_shell_code():
    diagnosis = diagnose(
        "Name:  a;b$(c)\nNamespace:  --all\nStatus:  CrashLoopBackOff\nQoS Class:  Burstable\n"
    )
    assert "kubectl logs -n NAMESPACE POD --previous --tail=200" in {
        row.next_check.command for row in diagnosis.rows
    }
