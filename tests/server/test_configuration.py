import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nrl_graphdb.core.errors import NrlError
from nrl_graphdb.server import configuration, plugin
from nrl_graphdb.server.configuration import Choices
from nrl_graphdb.server.tools import Java

JAVA = Java("java", 21, 16 * 2**30)


def test_an_operators_settings_stay_and_replace_defaults(tmp_path):
    path = tmp_path / "neo4j.conf"
    configuration.write(path, Choices(), JAVA)
    own = "# mine\nserver.memory.pagecache.size = 1g\nserver.jvm.additional=-Da=b\ndbms.security.auth_enabled=true\n"
    path.write_text("db.transaction.timeout=9s\n" + path.read_text() + own)
    flags = configuration.write(path, Choices(bolt_port=9000, heap="1.5G"), JAVA)
    text = path.read_text()
    assert text.endswith("db.transaction.timeout=9s\n" + own)
    assert text.count("pagecache") == text.count("auth_enabled") == 1
    assert "127.0.0.1:9000" in text and "7687" not in text
    assert flags[-2:] == ["-Xmx1536m", "-Da=b"]
    configuration.write(path, Choices(bolt_port=9000, heap="1.5G"), JAVA)
    assert path.read_text() == text


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("server.default_listen_address=0.0.0.0", "which nrl sets to 127.0.0.1"),
        ("dbms.security.auth_enabled: false", "which nrl sets to true"),
        ("server.memory.heap.max_size=3g", "use --heap"),
    ],
)
def test_a_setting_that_would_be_overruled_is_refused(tmp_path, line, message):
    path = tmp_path / "neo4j.conf"
    path.write_text(line)
    with pytest.raises(NrlError, match=message):
        configuration.write(path, Choices(), JAVA)
    assert path.read_text() == line


@given(st.integers(2**30, 2**42))
def test_default_memory_leaves_half_for_training(memory):
    heap, page_cache = configuration.memory_shares(None, memory)
    assert 256 <= heap < 32 * 1024 and page_cache >= 128
    assert (heap + page_cache) * 2**20 <= memory / 2


def test_installing_again_keeps_the_operators_limits(tmp_path, monkeypatch):
    (tmp_path / "nrl.properties").write_text("python = /old\n# ours\nmaxMemory=2g\n")
    monkeypatch.setattr(sys, "executable", "C:\\new é\\python")
    monkeypatch.setenv("NRL_CACHE_DIR", "/a cache")
    plugin.install(tmp_path)
    lines = (tmp_path / "nrl.properties").read_text(encoding="utf-8").splitlines()
    assert lines == ["python=C:\\\\new é\\\\python", "cacheDirectory=/a cache", "# ours", "maxMemory=2g"]
    assert (tmp_path / plugin.JAR.name).read_bytes() == plugin.JAR.read_bytes()
