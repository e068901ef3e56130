"""Put the workspace inside the wheel, so that the wheel adds one top-level name."""

import sys
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class BundleWorkspace(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":  # the checkout itself is the workspace
            return
        sys.path.insert(0, self.root)
        from paper2kernel.layout.bundle import bundled_files

        build_data["force_include"] |= {file: f"paper2kernel/workspace/{file}" for file in bundled_files()}
