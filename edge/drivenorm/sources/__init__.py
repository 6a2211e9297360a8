"""Where data comes from: raw logs, decoded tables and python-can's messages."""
