"""One suite for both transports."""

import pytest

import nrl_graphdb as nrl


@pytest.fixture(params=["plugin", "bolt"])
def db(request, driver):
    """The Python interface on an empty database."""
    with nrl.connect(driver, local=request.param == "bolt") as opened:
        yield opened
