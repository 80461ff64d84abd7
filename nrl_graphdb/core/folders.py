"""Where things that can be made again are kept."""

import os
from pathlib import Path

import platformdirs


def cache_directory() -> Path:
    return Path(os.environ.get("NRL_CACHE_DIR") or platformdirs.user_cache_dir("nrl-graphdb")).absolute()
