"""Read-only collectors. They know no models, so the workers and the command line share them.

Internal.
"""
