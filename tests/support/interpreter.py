"""A pytest plugin that spares the interpreter work which tests nothing."""

import gc
import sys

import pytest


def pytest_collection_finish():
    gc.freeze()  # Or each full collection would walk through all the code and every test.


def _with_room_for_frames(function, **arguments):
    return function(**arguments)


# CPython keeps frames in blocks of 16 KiB, and gives a block back to the system as soon as it is
# empty. Under pytest and Django's middleware, calls cross from one block into the next all the
# time. A frame of just over 512 KiB gets a block of 1 MiB, which has room for all those above it.
_with_room_for_frames.__code__ = _with_room_for_frames.__code__.replace(co_stacksize=2**16)


@pytest.hookimpl(tryfirst=True)
def pytest_runtestloop(session):
    plugins = session.config.pluginmanager
    usual_loop = plugins.subset_hook_caller("pytest_runtestloop", [sys.modules[__name__]])
    return _with_room_for_frames(usual_loop, session=session)
