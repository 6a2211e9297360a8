"""The back office: drive cycles, batch scoring and reports."""
