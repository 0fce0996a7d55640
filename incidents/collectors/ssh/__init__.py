"""Runs the catalogue's checks on a host, over SSH."""

import warnings

# asyncssh still names the type when it is imported.
warnings.filterwarnings("ignore", "DSA is deprecated")
