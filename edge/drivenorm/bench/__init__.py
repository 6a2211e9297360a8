"""`edge-bench`: what the logger costs on this device. docs/speed.md defines each figure."""
