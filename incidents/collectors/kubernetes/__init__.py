"""Collects from the Kubernetes API."""
