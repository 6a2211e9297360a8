"""`edge-bench`: what the logger costs on this device. docs/edge-bench.md defines each figure."""
