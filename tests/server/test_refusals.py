"""What is refused before any server starts."""

import json
import os
import select
import socket
import subprocess
import sys

import pytest

from nrl_graphdb.core.errors import NrlError
from nrl_graphdb.server import jars, ports, tools
from nrl_graphdb.server.local import LocalServer


@pytest.fixture
def local(tmp_path):
    return LocalServer(tmp_path / "home")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bolt_port": 0}, "Bolt port must be a whole number from 1 to 65535, but it is 0"),
        ({"http_port": 70000}, "HTTP port must be"),
        ({"bolt_port": 7474}, "must differ"),
        ({"heap": "4"}, "such as 512m or 4g, but it is '4'"),
        ({"heap": "1m"}, "at least 256m"),
        ({"neo4j_version": "4.4.0"}, "from 5.26.0 on"),
        ({"neo4j_version": "latest"}, "must be 5.26, 2026.08"),
        ({"password": "short"}, "at least 8 characters"),
    ],
)
def test_a_bad_option_leaves_no_folder(local, options, message):
    with pytest.raises(NrlError, match=message):
        local.start(**options)
    assert not local.home.exists()


def test_a_heap_beyond_the_memory(local):
    with pytest.raises(NrlError, match=r"does not fit.*smaller --heap"):
        local.start(*ports.unused(2), heap="900000g")
    assert local.choices().heap is None


def test_somebody_elses_folder_is_left_alone(local):
    (local.home / "conf").mkdir(parents=True)
    (local.home / "conf" / "neo4j.conf").write_text("theirs")
    before = local.home.stat().st_mode, sorted(local.home.rglob("*"))
    with pytest.raises(NrlError, match="new or empty folder"):
        local.start()
    assert not local.stop()
    assert (local.home.stat().st_mode, sorted(local.home.rglob("*"))) == before
    assert (local.home / "conf" / "neo4j.conf").read_text() == "theirs"


def test_a_file_is_no_home(local):
    local.home.write_text("theirs")
    with pytest.raises(NrlError, match="cannot be used"):
        local.start()


def test_a_port_in_use_is_named_and_never_contacted(local):
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        with pytest.raises(NrlError, match=f"Port {port} is in use.*--bolt-port"):
            local.start(port, *ports.unused(1))
        with pytest.raises(NrlError, match=f"Port {port} is in use.*--http-port"):
            local.start(*ports.unused(1), port)
        assert select.select([other], [], [], 0)[0] == []


def test_a_reused_process_id_is_not_taken_for_the_server(local):
    local.create()
    (local.home / "run").mkdir()
    with subprocess.Popen([sys.executable, "-c", "import sys; sys.stdin.read()"], stdin=subprocess.PIPE) as other:
        (local.home / "run" / "nrl-server.pid").write_text(str(other.pid))
        assert local.status().pid is None
        assert not local.stop()
        with pytest.raises(NrlError, match=r"is not running.*nrl'? server start --home"):
            local.connection()
        assert other.poll() is None


@pytest.mark.parametrize(
    ("written_by", "asked", "message"),
    [
        ("2026.08.1", "5.26", "written by Neo4j 2026.08.1, and the older 5.26.30 cannot open it"),
        ("5.26.30", "5.26.1", "the older 5.26.1"),
        ("5.26.30", "2026.08", "add --upgrade"),
    ],
)
def test_a_store_is_not_opened_by_another_release(local, written_by, asked, message):
    local.create()
    (local.home / "data" / "databases" / "system").mkdir(parents=True)
    (local.home / "nrl-server.json").write_text(json.dumps({"neo4j_version": written_by}))
    with pytest.raises(NrlError, match=message):
        local.start(neo4j_version=asked)
    assert local.choices().neo4j_version == written_by


def test_missing_tools_are_all_named_with_what_to_install(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("JAVA_HOME", raising=False)
    with pytest.raises(SystemExit, match=r"JDK of version 17 or later.*Install it.*\n.*needs Maven.*install maven"):
        tools.check_for_building()


def test_java_home_is_honoured(monkeypatch, local, tmp_path):
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    with pytest.raises(NrlError, match=r"Neo4j 2026\.08\.1 needs Java of version 21 .* no 'java' in JAVA_HOME"):
        local.start(neo4j_version="2026.08")


def test_an_old_java_is_named():
    found = tools.find_java(17, "This")
    with pytest.raises(NrlError, match=f"version 99 or later, but .* is version {found.version}. Install it"):
        tools.find_java(99, "This")


def test_a_failed_fetch_quotes_maven_and_leaves_no_half_folder(monkeypatch, tmp_path):
    (tmp_path / "mvn").write_text("#!/bin/sh\necho '[ERROR] no route to the mirror'\nexit 1\n")
    (tmp_path / "mvn").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("NRL_CACHE_DIR", str(tmp_path))
    with pytest.raises(NrlError, match="no route to the mirror"):
        jars.neo4j(jars.DEFAULT_VERSION)
    assert not any(entry.is_dir() for entry in (tmp_path / "jars").iterdir())
