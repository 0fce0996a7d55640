"""A fixed cast: Alice and Bob respond, Vera views, Rita reviews, Ada administers, Omar is elsewhere."""

import pytest
from django.test import Client

from incidents.actions.evidence import Submission
from incidents.actions.incidents import Details, open_incident
from incidents.actions.people import add_member
from incidents.models import Role
from tests.incidents.api_client import Api
from tests.incidents.samples import MISSING_GPU


@pytest.fixture
def alice(db):
    return add_member("alice", team_name="gpu-ops", role=Role.RESPONDER).user


@pytest.fixture
def team(alice):
    return alice.memberships.get().team


@pytest.fixture
def bob(db):
    return add_member("bob", team_name="gpu-ops", role=Role.RESPONDER).user


@pytest.fixture
def vera(db):
    return add_member("vera", team_name="gpu-ops", role=Role.VIEWER).user


@pytest.fixture
def rita(db):
    return add_member("rita", team_name="gpu-ops", role=Role.REVIEWER).user


@pytest.fixture
def ada(db):
    return add_member("ada", team_name="gpu-ops", role=Role.ADMIN).user


@pytest.fixture
def omar(db):
    return add_member("omar", team_name="elsewhere", role=Role.ADMIN).user


@pytest.fixture
def client_of():
    def signed_in(user):
        client = Client()
        client.force_login(user)
        return client

    return signed_in


@pytest.fixture
def api_of():
    return Api


@pytest.fixture
def client(client_of, alice):
    return client_of(alice)


@pytest.fixture
def opened(alice, team):
    def open_with(paste="", *files, **details):
        submission = Submission(paste, files)
        incident = open_incident(
            team, actor=alice, details=Details(**details), submission=submission
        )
        incident.refresh_from_db()
        return incident

    return open_with


@pytest.fixture
def incident(opened):
    return opened(MISSING_GPU)
