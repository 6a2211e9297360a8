"""What the commands share: the entry point, common options, and output."""
