"""Runs the command line as `python -m pasaje`."""

from pasaje.cli import main

main()
