import pytest

from diagnosis.intake import check_pattern, redact_text
from diagnosis.intake.redaction import Redactor

S = "Zq7pLantedV4lue"
# Built from parts so that secret scanners leave this file alone.
BEGIN, END = (f"-----{word} RSA PRIVATE " + "KEY-----" for word in ("BEGIN", "END"))


@pytest.mark.parametrize(
    "text",
    [
        f"HF_TOKEN={S}",
        f"export NGC_API_KEY='{S}'",
        f"docker run -e WANDB_API_KEY={S} -e A=b image",
        f"AWS_SECRET_ACCESS_KEY = {S}",
        f"DB_PASSWORD=two words {S}",
        f"PGPASSWORD={S} psql -h db",
        f"SLURM_JWT={S}",
        f"ENV HF_TOKEN {S}",
        f"API key: {S}",
        f"mysql -u root -p{S}",
        f"SECRET_FOR_CI={S}",
        f"GITHUB_TOKEN_PROD={S}",
        f"      HUGGING_FACE_HUB_TOKEN:  {S}",
        f"password: correct horse {S}",
        f"password: |\n  first\n  {S}\nnext: 1",
        f'{{"apiKey": "{S}", "n": 1}}',
        f'{{"password": "a\\"b{S}"}}',
        f'msg="{{\\"access_token\\":\\"{S}\\"}}"',
        f'"{{\\\\\\"token\\\\\\":\\\\\\"{S}\\\\\\"}}"',
        f"Namespace(api_key='{S}', port=8000)",
        f"non-default args: {{'api_key': ['{S}'], 'port': 1}}",
        f"os.environ['HF_TOKEN'] = '{S}'",
        f"vllm serve m --api-key {S} --port 1",
        f"serve --hf-token={S}",
        f'["--token", "{S}"]',
        f"args:\n- --api-key\n- {S}\n- --port",
        f"    Args:\n      --api-key\n      {S}\n",
        f"Authorization: Bearer {S}",
        f'curl -H "Authorization: Basic {S}" x',
        f"curl -H 'X-Api-Key: {S}' x",
        f"Cookie: a=1; session={S}",
        f"curl -u me:{S} https://example.com",
        f"docker login -u me -p {S} registry.example.com",
        f"git clone https://me:{S}@example.com/r.git",
        f"redis://:p@ss{S}@db:6379/0",
        f"https://example.com/m.bin?X-Amz-Signature={S}&X-Amz-Expires=60",
        f"https://example.com/m.bin?sv=1&sig={S}",
        f"DefaultEndpointsProtocol=https;AccountKey={S};Suffix=x",
        f"env:\n- name: HF_TOKEN\n  value: {S}\n- name: B\n  value: c",
        f"env:\n- value: {S}\n  name: HF_TOKEN\n",
        f'{{\n "name": "HF_TOKEN",\n "value": "{S}"\n}}',
        f'[{{\\"name\\":\\"HF_TOKEN\\",\\"value\\":\\"{S}\\"}}]',
        f"EnvVar{{Name:HF_TOKEN,Value:{S},ValueFrom:nil,}}",
        f"- {{name: HF_TOKEN, value: {S}}}",
        f"users:\n- user:\n    client-key-data: {S}",
        f'{{"auths": {{"registry.example.com": {{"auth": "{S}"}}}}}}',
        f"apiVersion: v1\ndata:\n  anything: {S}\nkind: Secret",
        f"kind: Secret\nstringData:\n  config: |\n    {S}\n",
        f'{{"data": {{"anything": "{S}"}}, "kind": "Secret"}}',
        f"{BEGIN}\n{S}AAAA\nBBBB\n{END}",
        f'"private": "{BEGIN}\\n{S}\\n{END}"',
        f"{BEGIN}\n{S}AAAAAAAAAAAA\n",
        f"{S}AAAAAAAAAAAA\nBB==\n{END}",
        f"loaded hf_{S}{S}",
        f"using nvapi-{S}",
        f"ghp_{S}{S}",
        f"eyJhbGciOiJIUzI1NiJ9.{S}.c2ln",
        f"the password is {S}, please try",
        f"<password>{S}</password>",
        f"\x1b[01;31mHF_TOKEN\x1b[m={S}",
        f"password:\u00a0{S}",
        f"TOKEN={S}\n$ echo $TOKEN\n{S}",
    ],
)
def test_a_secret_is_removed_and_lines_stay_in_place(text):
    redacted = redact_text(text)
    assert S not in redacted
    assert "[secret-1]" in redacted
    assert redacted.count("\n") == text.count("\n")
    assert redact_text(redacted) == redacted


@pytest.mark.parametrize(
    "text",
    [
        "GPU-509665ad-b600-ac93-3616-d754b23d636d",
        "image@sha256:483a50dd234afed66aaad2fc267163268998530877710984ae48d55c34db7316",
        "max_num_batched_tokens=8192, tokenizer='meta/llama', eos_token='</s>', hf_token=None",
        "MAX_TOKEN=4096 TOKENIZERS_PARALLELISM=false",
        "taints:\n- key: nvidia.com/gpu\n  value: present\n  effect: NoSchedule",
        "topologyKey: kubernetes.io/hostname",
        "secret:\n  secretName: ngc-pull",
        "imagePullSecrets:\n- name: ngc-secret\n",
        "- name: HF_TOKEN\n  valueFrom:\n    secretKeyRef:\n      key: token\n      name: hf",
        "- name: A\n  value: kept\n- name: HF_TOKEN\n  valueFrom: {}",
        "      HF_TOKEN:  <set to the key 'token' in secret 'hf'>  Optional: false",
        "    TokenExpirationSeconds:  3607",
        "automountServiceAccountToken: false",
        "docker run -e NGC_API_KEY=$NGC_API_KEY -e HF_TOKEN image",
        "docker login --password-stdin registry.example.com",
        "PWD=/home/me\nOLDPWD=/tmp",
        "GOOGLE_APPLICATION_CREDENTIALS=/etc/gcp/key.json",
        "failed to fetch anonymous token: unexpected status: 401 Unauthorized",
        "modprobe: ERROR: could not insert 'nvidia': Key was rejected by service",
        "sig_key: 3A:BC",
        "data:\n  any: |-\n    version: v1\n    replicas: 4\nkind: ConfigMap",
        "ssh://git@example.com:22/repo and http://example.com:8080/a@b",
        "Test PASSED\nPASS: 12",
        "[sudo] password for me:\nnext line",
    ],
)
def test_what_diagnosis_needs_is_kept(text):
    assert redact_text(text) == text


def test_equal_secrets_share_a_stand_in_numbered_by_first_appearance():
    text = "A_TOKEN=zzz1\nB_TOKEN=aaa2\nC_TOKEN=zzz1"
    assert redact_text(text) == "A_TOKEN=[secret-1]\nB_TOKEN=[secret-2]\nC_TOKEN=[secret-1]"


def test_only_the_value_goes():
    assert redact_text(f"HF_TOKEN={S} python train.py") == "HF_TOKEN=[secret-1] python train.py"
    assert redact_text(f'{{"token": "{S}", "n": 1}}') == '{"token": "[secret-1]", "n": 1}'


@pytest.mark.parametrize("filler_lines", [52_420, 52_427, 52_428, 78_640, 78_642])
def test_a_secret_across_chunks_is_removed(filler_lines):
    secret = f"- name: HF_TOKEN\n  value: {S}\n{BEGIN}\nkeyMaterial\nmoreMaterial\n{END}\n"
    lines = (b"123456789\n" * filler_lines + secret.encode() + b"123456789\n" * 26_212).splitlines(
        keepends=True
    )
    chunks = [b"".join(lines[at : at + 4369]) for at in range(0, len(lines), 4369)]
    stored = b"".join(Redactor().redact(chunks))
    assert S.encode() not in stored
    assert b"Material" not in stored
    assert stored.count(b"\n") == len(lines)


def test_a_team_pattern_redacts_its_match_or_its_named_group():
    patterns = [r"ACME-\d+", r"badge (?P<secret>\w+)"]
    assert redact_text("ACME-12 badge x9", patterns) == "[secret-1] badge [secret-2]"


@pytest.mark.parametrize(("pattern", "why"), [("(", "not a valid"), ("a*", "matches empty")])
def test_a_bad_team_pattern_is_refused_with_the_reason(pattern, why):
    with pytest.raises(ValueError, match=why):
        check_pattern(pattern)


@pytest.mark.parametrize("d", [",", ";", "\t"])
def test_a_column_with_a_secrets_name_is_redacted_to_the_end_of_the_file(d):
    rows = [f'id{d}"API key"{d}auth_ms{d}prompt_tokens\n', *[f'"a{d}b"{d}{S}{d}5.5{d}7\n'] * 20_000]
    stored = b"".join(Redactor().redact(row.encode() for row in rows)).decode()
    assert stored == "".join(rows).replace(S, "[secret-1]")
