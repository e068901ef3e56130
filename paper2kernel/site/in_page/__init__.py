"""Exercises and theorems that run in the reader's browser, on the engine's own grader and proof checker."""

from pathlib import Path

HOOK = str(Path(__file__).with_name("hook.py"))
"""mkdocs.yml names it under `hooks`. Without it, as under Zensical, the pages point to the command line."""
