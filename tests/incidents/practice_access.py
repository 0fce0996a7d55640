"""The access rules of the drill, component map and decision record routes, in the terms of test_access.py."""

PAGES = {}
OPERATIONS = {}


def values_for(team, incident, responder):
    return {}
