"""A wrong setting stops start-up with one line that names it, and never repeats a secret."""

import os

import pytest
from django.core.exceptions import ImproperlyConfigured
from redis import Redis

from incidents.jobs.queues import Queue
from incidents.site import environment
from tests.support.certificates import self_signed
from tests.support.servers import ROOT, Site, free_port, redis

WRONG = [
    ("DATABASE_URL", "mysql://u:hunter2@127.0.0.1/db"),
    ("DATABASE_URL", "postgresql://u:hunter2@127.0.0.1:port/db"),
    ("DATABASE_URL", "postgresql://u:hunter2@127.0.0.1"),
    ("CELERY_BROKER_URL", "amqp://:hunter2@127.0.0.1"),
    ("CELERY_BROKER_URL", "redis://:hunter2@127.0.0.1:port/0"),
    ("CELERY_BROKER_URL", "redis://:hunter2@127.0.0.1/first"),
    ("SIXLAYER_URL", "sixlayer.example.com"),
    ("SIXLAYER_URL", "https://example.com/sixlayer"),
    ("SIXLAYER_URL", "https://[example.com"),
    ("SIXLAYER_LEASE_SECONDS", "0"),
    ("SIXLAYER_OIDC_ISSUER", "http://idp.example.com"),
    ("SIXLAYER_OIDC_ROLES", "group=team:owner"),
    ("SIXLAYER_EMAIL_URL", "mail.example.com"),
    ("SIXLAYER_CREDENTIAL_KEYS", "hunter2"),
    ("SIXLAYER_SIGNING_KEY", "hunter2"),
    ("SIXLAYER_METRICS_TOKEN", "hunter2"),
    ("SIXLAYER_FORMER_PUBLIC_KEYS", "hunter2"),
    ("SIXLAYER_RETENTION_DAYS", "-1"),
    ("SIXLAYER_RETENTION_DAYS", "999999"),
    ("SIXLAYER_PROXIES", "one"),
    ("SIXLAYER_LINK_LOCAL_NETWORKS", "yes"),
    ("SIXLAYER_LOG_FORMAT", "xml"),
    ("SIXLAYER_LOG_LEVEL", "loud"),
    ("SIXLAYER_EMAIL_URL", "imap://u:hunter2@127.0.0.1"),
    ("SIXLAYER_EMAIL_FROM", "nobody"),
    ("SIXLAYER_OIDC_ISSUER", "https://[hunter2"),
    ("SIXLAYER_RETENTION_DAY", "30"),
    ("SIXLAYER_DATABASE_URL", "postgresql://u:hunter2@127.0.0.1/db"),
]


def complaint(site, *arguments):
    result = site.run(*arguments or ["worker"])
    assert (result.returncode, result.stderr.count("\n")) == (1, 1), result.stderr
    assert "hunter2" not in result.stderr
    return result.stderr


@pytest.mark.parametrize(("name", "value"), WRONG)
def test_a_malformed_setting_is_named_and_not_quoted(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(ImproperlyConfigured, match=f"^{name} ") as caught:
        environment.read_environment()
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(("name", "value"), [WRONG[0], ("SIXLAYER_HOME", f"{os.devnull}/home")])
@pytest.mark.server
def test_a_wrong_setting_stops_a_command_with_one_line(tmp_path, name, value):
    assert name in complaint(Site(tmp_path, **{name: value}))


def test_an_issuer_needs_a_client_id(monkeypatch):
    monkeypatch.setenv("SIXLAYER_OIDC_ISSUER", "https://idp.example.com")
    with pytest.raises(ImproperlyConfigured, match=r"^SIXLAYER_OIDC_CLIENT_ID must be set"):
        environment.read_environment()


def test_settings_are_read_as_people_type_them(monkeypatch):
    typed = {
        "SIXLAYER_URL": "HTTPS://Sixlayer.Example.com:443/",
        "SIXLAYER_LOG_LEVEL": "INFO",
        "SIXLAYER_RETENTION_DAYS": "",
        "SIXLAYER_IN_CLUSTER_TEAMS": "gpu-ops, ml ,",
        "SIXLAYER_OIDC_ROLES": "cn=ops=gpu:eu:admin",
    }
    for name, value in typed.items():
        monkeypatch.setenv(name, value)
    read = environment.read_environment()
    assert (read.url, read.log_level) == ("https://sixlayer.example.com", "info")
    assert (read.retention_days, read.in_cluster_teams) == (0, ["gpu-ops", "ml"])
    assert read.oidc_roles == [("cn=ops", "gpu:eu", "admin")]


@pytest.mark.server
def test_a_database_that_is_away_or_cannot_hold_every_character(tmp_path, database_server):
    away = f"postgresql://u:hunter2@127.0.0.1:{free_port()}/db"
    assert "DATABASE_URL" in complaint(Site(tmp_path, DATABASE_URL=away))
    latin = database_server.new_database("ENCODING 'LATIN1' TEMPLATE template0")
    assert "UTF8" in complaint(Site(tmp_path, DATABASE_URL=latin))


@pytest.mark.server
def test_a_wrong_password_for_redis(tmp_path):
    with redis(port := free_port(), "--requirepass", "right"):
        site = Site(tmp_path, CELERY_BROKER_URL=f"redis://:hunter2@127.0.0.1:{port}/0")
        site.skip_migrating()
        assert "CELERY_BROKER_URL" in complaint(site)


@pytest.mark.server
def test_redis_over_tls_is_trusted_only_with_its_authority(tmp_path):
    certificate, key = self_signed()
    (both := tmp_path / "redis.pem").write_text(certificate + key)
    tls = f"--tls-port {(port := free_port())} --tls-auth-clients no --tls-cert-file {both} --tls-key-file {both}"

    def queued_after_sending(query):
        site = Site(tmp_path, CELERY_BROKER_URL=f"rediss://127.0.0.1:{port}/0{query}")
        site.call("incidents.jobs.queues:send", "run_job", 1, Queue.SMALL)
        return Redis("127.0.0.1", plain).llen("small")

    with redis(plain := free_port(), *tls.split()):
        assert queued_after_sending("") == 0
        assert queued_after_sending(f"?ssl_ca_certs={both}") == 1


@pytest.mark.server
def test_listening_beyond_loopback_needs_the_sites_address(tmp_path):
    assert "SIXLAYER_URL" in complaint(Site(tmp_path), "web", "--host", "0.0.0.0")


def test_what_kubernetes_sets_for_a_service_is_no_misspelling(monkeypatch):
    for name in ("PORT", "SERVICE_HOST", "SERVICE_PORT_HTTP", "PORT_80_TCP_ADDR", "TOKEN"):
        monkeypatch.setenv(f"SIXLAYER_{name}", "1")
    environment.read_environment()
    monkeypatch.setenv("SIXLAYER_CREDENTIAL_KEY", "1")
    with pytest.raises(ImproperlyConfigured, match="mean SIXLAYER_CREDENTIAL_KEYS"):
        environment.read_environment()


def test_every_setting_is_in_the_manual():
    manual = "".join(path.read_text() for path in (ROOT / "docs").glob("*.md"))
    assert [name for name in environment.VARIABLES if name not in manual] == []
