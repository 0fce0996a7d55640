"""Runs the catalogue's checks on a host, over SSH."""
