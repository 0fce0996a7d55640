import base64
import json

import pytest

from incidents.collectors.kubernetes import collection, credentials
from incidents.collectors.reading import IdentityChanged, ListedReads, Stopped
from incidents.collectors.scope import Focus, Invalid
from tests.certificates import self_signed
from tests.collectors.support import NARROW, collect


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def reads_the_pod(found):
    return collection.collect(found, NARROW, Focus(pod="fine"), ListedReads()).has_subject


def plugin(folder, token):
    answer = {"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": token}}  # fmt: skip
    (script := folder / "plugin").write_text(
        f"#!/bin/sh\ntouch {folder}/ran\necho '{json.dumps(answer)}'\n"
    )
    script.chmod(0o755)
    return {"exec": {"apiVersion": answer["apiVersion"], "command": str(script)}}


def certificate_user(cluster):
    return {
        "client-certificate-data": encoded(cluster.client_certificate),
        "client-key-data": encoded(cluster.client_key),
    }


def test_an_uploaded_client_certificate_works(cluster):
    assert reads_the_pod(credentials.from_upload(cluster.kubeconfig(certificate_user(cluster))))


def test_an_upload_never_runs_a_plugin_reads_a_file_or_uses_its_proxy(cluster, tmp_path):
    (tmp_path / "token").write_text(cluster.tokens["admin"])
    for user in (plugin(tmp_path, cluster.tokens["admin"]), {"tokenFile": str(tmp_path / "token")}):
        with pytest.raises(Invalid, match="cannot use a plugin or a path"):
            credentials.from_upload(cluster.kubeconfig(user))
    both = plugin(tmp_path, "other") | {"token": cluster.tokens["admin"]}
    kubeconfig = cluster.kubeconfig(both, **{"proxy-url": "http://127.0.0.1:1"})
    assert reads_the_pod(credentials.from_upload(kubeconfig))
    assert not (tmp_path / "ran").exists()


def test_a_kubeconfig_on_disk_runs_its_plugin_only_after_the_identity_is_known(cluster, tmp_path):
    (path := tmp_path / "config").write_text(
        cluster.kubeconfig(plugin(tmp_path, cluster.tokens["admin"]))
    )
    found = credentials.from_disk(str(path))
    assert found.identity["Server"] == cluster.server
    assert not (tmp_path / "ran").exists()
    assert reads_the_pod(found)


def test_a_kubeconfig_on_disk_with_a_certificate_works_again_and_again(cluster, tmp_path):
    (tmp_path / "ca.crt").write_text(cluster.authority)
    text = cluster.kubeconfig(certificate_user(cluster), **{"certificate-authority": "ca.crt"})
    (tmp_path / "config").write_text(text)
    paths = f"{tmp_path}/absent:{tmp_path}/config"
    assert [reads_the_pod(credentials.from_disk(paths, "test")) for _ in range(2)] == [True, True]


def test_a_failing_plugin_does_not_fall_back_to_anonymous(cluster, tmp_path):
    user = {"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "false"}}
    (tmp_path / "config").write_text(cluster.kubeconfig(user))
    with pytest.raises(Stopped, match="gave no credential"):
        reads_the_pod(credentials.from_disk(str(tmp_path / "config")))


def test_the_pods_own_account_works(cluster, tmp_path, monkeypatch):
    monkeypatch.setattr(credentials, "SERVICE_ACCOUNT", tmp_path)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(cluster.port))
    with pytest.raises(Invalid, match="does not run in a pod"):
        credentials.from_pod()
    (tmp_path / "token").write_text(cluster.tokens["admin"] + "\n")
    (tmp_path / "ca.crt").write_text(cluster.authority)
    assert reads_the_pod(credentials.from_pod())


def test_a_server_with_another_authority_gets_no_request(cluster):
    other = cluster.kubeconfig(**{"certificate-authority-data": encoded(self_signed()[0])})
    with cluster.audited() as requests, pytest.raises(IdentityChanged):
        collect(other, NARROW)
    assert requests == []


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"insecure-skip-tls-verify": True}, "skips TLS"),
        ({"server": "http://127.0.0.1:1"}, "https://"),
        ({"server": "https://a:b@127.0.0.1:1"}, "without a user"),
        ({"server": "https://127.0.0.1:port"}, "https://"),
        ({"server": ["x"]}, "https://"),
        ({"certificate-authority": "/etc/passwd"}, "is a path"),
        ({"certificate-authority-data": "x"}, "not base64"),
        ({"certificate-authority-data": encoded("text")}, "not a PEM"),
    ],
)
def test_an_unusable_upload_is_refused_clearly(cluster, change, message):
    with pytest.raises(Invalid, match=message):
        assert credentials.from_upload(cluster.kubeconfig(**change)).identity


@pytest.mark.parametrize(
    "text", ["", "[]", "token: hunter2: {", "contexts: 3", "contexts: [1]", "[" * 5000]
)
@pytest.mark.usefixtures("deep_stack")
def test_an_error_never_quotes_the_upload(text):
    with pytest.raises(Invalid) as raised:
        credentials.from_upload(text)
    assert "hunter2" not in str(raised.value)
