"""Reads the files that the budget, latency and CI analyses take whole.

They are not under `readers/`, all of which every diagnosis loads.
"""
