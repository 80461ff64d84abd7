"""Builds the Java plugin into the package, for every wheel and editable install."""

import shutil
import sys
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

JAR = "nrl_graphdb/server/nrl-procedures.jar"


class PluginHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        sys.path.insert(0, self.root)
        from nrl_graphdb.core.errors import NrlError
        from nrl_graphdb.server import tools

        procedures = Path(self.root, "procedures")
        tools.check_for_building()
        try:
            tools.maven(tools.BUILDING, procedures / "pom.xml", f"-Drevision={self.metadata.version}", "package")
        except NrlError as error:
            sys.exit(str(error))
        shutil.copyfile(procedures / "target" / "nrl-procedures.jar", Path(self.root, JAR))
        build_data["artifacts"].append(f"/{JAR}")  # git ignores it, so it would be left out
