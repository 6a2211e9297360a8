"""Where data comes from: log files, decoded tables and live buses."""
