"""The `nrl` command: parsing and printing only. A command imports what it needs when it runs, so help is instant."""

import sys

from nrl_graphdb.core.errors import NrlError


def main() -> None:
    from nrl_graphdb.cli.app import app

    try:
        app(prog_name="nrl")
    except NrlError as error:
        print(error, file=sys.stderr)
        sys.exit(1)
