"""The HTTP API, version 1. Routes and keys may be added, and never changed or removed."""
