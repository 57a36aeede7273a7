import hashlib
import logging
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pooch
import pytest
import rdata

from distreg import datasets
from distreg.datasets import loading
from distreg.errors import ArgumentError, FileError

pytestmark = pytest.mark.filterwarnings("error")


def test_rotation(data_file):
    wide = rdata.read_rda(data_file("rotation.rda"))["rotation"].to_pandas()
    frame = datasets.load("rotation")
    assert list(frame) == ["person", "item", "time", "resp", "rotate"]
    assert (len(frame), frame.time.isna().sum(), set(frame.resp)) == (1210, 32, {0, 1})
    assert list(frame.person.cat.categories) == list(range(1, 122))
    assert list(frame.rotate.cat.categories) == [50, 100, 150]
    assert not frame.rotate.cat.ordered
    assert list(frame.groupby("item").rotate.first()) == [150, 50, 100, 150, 50, 100, 150, 50, 150, 100]
    for item, rows in frame.sort_values("person").groupby("item"):
        np.testing.assert_array_equal(rows[["resp", "time"]], wide[[f"X[{item}]", f"T[{item}]"]])


def test_aphasia():
    frame = datasets.load("aphasia")
    assert list(frame.subj.cat.categories) == list(range(1, 31))
    assert list(frame["item"].cat.categories) == list(range(1, 21))
    counts = {"NR": 177, "Neologism": 170, "Formal": 20, "Mixed": 20, "Correct": 213}
    assert frame.answer.value_counts().to_dict() == counts


def test_unknown_name():
    with pytest.raises(ArgumentError, match="Did you mean 'rotation'"):
        datasets.load("Rotations")


@pytest.fixture
def server(tmp_path, monkeypatch):
    """A local source of a small made-up study. It hangs up when its `content` is None."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.server.requests += 1
            if self.server.content is not None:
                self.send_response(200)
                self.end_headers()
                self.wfile.write(self.server.content)

        def log_message(self, *args):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        wide = np.hstack([np.eye(2, 10), np.arange(20.0).reshape(2, 10)])
        rdata.write_rda(tmp_path / "source.rda", {"rotation": wide})
        server.content, server.requests = (tmp_path / "source.rda").read_bytes(), 0
        url = f"http://127.0.0.1:{server.server_port}/rotation.rda"
        sha256 = hashlib.sha256(server.content).hexdigest()
        monkeypatch.setattr(loading, "ROTATION", replace(loading.ROTATION, url=url, sha256=sha256))
        monkeypatch.setenv("DISTREG_CACHE", str(tmp_path / "distreg"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("DISTREG_DATA", raising=False)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_downloads_once_in_silence(server, monkeypatch, caplog):
    monkeypatch.setattr(pooch.get_logger(), "handlers", [caplog.handler])
    for _ in range(2):
        assert datasets.load("rotation").time.tolist() == list(range(20))
    assert server.requests == 1
    assert not caplog.records
    assert pooch.get_logger().level == logging.NOTSET


def test_damaged_copy_is_downloaded_again(server):
    loading.ROTATION.fetch().write_bytes(b"cut off")
    assert len(datasets.load("rotation")) == 20


@pytest.mark.parametrize("content", [None, b"<html>Please sign in</html>"])
def test_failed_download_says_what_to_do(server, tmp_path, content):
    server.content = content
    with pytest.raises(FileError, match="set the environment variable DISTREG_DATA"):
        datasets.load("rotation")
    assert not list((tmp_path / "distreg" / "data").iterdir())


def test_folder_is_checked_and_nothing_is_downloaded(server, tmp_path, monkeypatch):
    monkeypatch.setenv("DISTREG_DATA", str(tmp_path))
    with pytest.raises(FileError, match="cannot be read"):
        datasets.load("rotation")
    (tmp_path / "rotation.rda").write_bytes(b"other data")
    with pytest.raises(FileError, match="not the published file"):
        datasets.load("rotation")
    (tmp_path / "rotation.rda").write_bytes(server.content)
    assert len(datasets.load("rotation")) == 20
    assert server.requests == 0
