"""`python -m` of this module is a released command. The survey itself is planted/survey.py."""

import runpy

if __name__ == "__main__":
    runpy.run_module("paper2kernel.workspace.planted.survey", run_name="__main__")
