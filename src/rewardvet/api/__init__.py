"""One function a command: load, run, write."""
