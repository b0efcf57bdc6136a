"""The `vigil` command: argument parsing and printing. A command imports its step only when it runs."""
