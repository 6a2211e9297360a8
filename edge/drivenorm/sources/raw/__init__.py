"""Readers of raw CAN logs. Each scans bounded blocks with a kernel and yields frame batches."""
