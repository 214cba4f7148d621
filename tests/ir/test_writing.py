import errno
import os
import stat
import sys

import pytest

from ir.files.writing import write_atomically

posix = pytest.mark.skipif(sys.platform == "win32", reason="It needs POSIX's kinds of file.")
IS_ROOT = hasattr(os, "geteuid") and os.geteuid() == 0


@pytest.fixture
def linked(tmp_path):
    (tmp_path / "a").write_text("the old text")
    os.link(tmp_path / "a", tmp_path / "b")
    return tmp_path / "a", tmp_path / "b"


@pytest.mark.parametrize("text", ["new", "a new text that is longer"])
def test_hard_links_stay_one_file(tmp_path, linked, text):
    write_atomically(linked[0], text)
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"a": text, "b": text}


@pytest.mark.parametrize("failing", [{0}, {1}, {1, 2}])
def test_failure_on_a_linked_file_keeps_the_old_text(tmp_path, linked, monkeypatch, failing):
    calls = iter(range(9))

    def fsync(descriptor):
        if next(calls) in failing:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(OSError, match="No space") as raised:
        write_atomically(linked[0], "new")
    assert {file.read_text() for file in tmp_path.iterdir()} == {"the old text"}
    spares = [file for file in tmp_path.iterdir() if file not in linked]
    assert [file.name in raised.value.strerror for file in spares] == [True] * (len(failing) - 1)


def test_new_content_is_written_beside_the_file(tmp_path, monkeypatch):
    """On Windows, a file keeps the permissions of the folder that it was made in, and a temporary folder is private."""
    seen = []
    monkeypatch.setattr(os, "fsync", lambda _: seen.extend(file.is_file() for file in tmp_path.iterdir()))
    write_atomically(tmp_path / "a", "text")
    assert seen == [True]


@posix
def test_symbolic_link_and_mode_stay(tmp_path):
    (real := tmp_path / "real").write_text("old")
    real.chmod(0o640)
    (link := tmp_path / "link").symlink_to("real")
    write_atomically(link, "new")
    assert (link.is_symlink(), real.read_text(), stat.S_IMODE(real.stat().st_mode)) == (True, "new", 0o640)
    write_atomically(tmp_path / "fresh", "new")
    (tmp_path / "ordinary").touch()
    assert (tmp_path / "fresh").stat().st_mode == (tmp_path / "ordinary").stat().st_mode


@pytest.mark.skipif(not IS_ROOT, reason="Only root can give a file away.")
def test_owner_stays(tmp_path):
    (path := tmp_path / "a").write_text("old")
    os.chown(path, 1234, 5678)
    write_atomically(path, "new")
    assert (path.read_text(), path.stat().st_uid, path.stat().st_gid) == ("new", 1234, 5678)


@pytest.mark.skipif(IS_ROOT, reason="Root may write any file.")
def test_read_only_file_is_refused(tmp_path):
    (path := tmp_path / "a").write_text("old")
    path.chmod(0o444)
    with pytest.raises(PermissionError):
        write_atomically(path, "new")
    assert path.read_text() == "old"


@posix
def test_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_atomically(pipe, "text")
        assert (pipe.is_fifo(), reader.read()) == (True, b"text")
