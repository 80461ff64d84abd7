"""One paper per file. Importing this package registers every method in it.

An algorithm file imports its blocks inside `fit`, so that listing the methods or answering a query loads no kernel.
"""

import importlib
import pkgutil

for _module in pkgutil.walk_packages(__path__, f"{__name__}."):
    importlib.import_module(_module.name)
