"""The commands: flags and exit codes only."""
