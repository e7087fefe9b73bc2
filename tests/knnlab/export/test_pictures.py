"""Finding a notebook's pictures, on disk and on the web."""

import io
import re
import threading
import time
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from PIL import Image

from knnlab.cli import main
from tests import DATA
from tests.knnlab.export.pages import exported


def draw(path, colour="red"):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (960, 96), colour).save(path)


def widths(found):
    return re.findall(r"<img [^>]*width:([\d.]+)in", found.body)


@pytest.mark.parametrize(
    ("markdown", "inches"),
    [
        (r'<img src="D:\notes\img\我 p.png" style="zoom:30%;" />', "3"),
        (r'<img src="/Users/li/我%20p.png" width="192">', "2"),
        (r'<img src="file:///E:/img/我 p.png" style="width: 50%">', "3.1"),
        (r"![](C:\Users\li\.cache\我 p.png)", "6.2"),
    ],
)
def test_a_picture_of_another_machine_is_found_by_its_name(tmp_path, markdown, inches):
    draw(tmp_path / "img/我 p.png")
    found = exported(markdown, folder=tmp_path)
    assert widths(found) == [inches]
    assert re.search(r"img.我 p.png was taken for", *found.warnings)


def test_all_missing_pictures_are_listed_and_none_is_guessed(tmp_path):
    draw(tmp_path / "a/p.png")
    draw(tmp_path / "b/p.png", "blue")
    cells = ["![](b/p.png)", r"![](D:\b\p.png)", "![](c/p.png)", "![](q.png) ![](attachment:r.png)"]
    found = exported(*cells, folder=tmp_path)
    assert len(widths(found)) == 1
    assert [re.search(r"cell (\d): the picture (\S+)", w).groups() for w in found.warnings] == [
        ("2", r"D:\b\p.png"),
        ("3", "c/p.png"),
        ("4", "q.png"),
        ("4", "attachment:r.png"),
    ]
    assert "〔缺少图片：q.png〕" in found.text


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A server on loopback, and the paths that it was asked for."""
    asked = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            asked.append(self.path)

        def do_GET(self):
            if self.path == "/dropped.png" or not self.headers["User-Agent"].startswith("knnlab/"):
                return
            if self.path == "/trickle.png":
                self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")
                for _ in range(60):
                    self.wfile.write(b"x")
                    time.sleep(0.05)
                return
            super().do_GET()

    draw(tmp_path / "site/p.png")
    (tmp_path / "site/page.png").write_text("<html>please log in")
    monkeypatch.delenv("KNN_OFFLINE", raising=False)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(Handler, directory=tmp_path / "site")
    ) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", asked
        server.shutdown()


def test_a_picture_on_the_web_is_downloaded_once_and_kept(tmp_path, site, monkeypatch):
    address, asked = site
    markdown = f"![]({address}/p.png) ![]({address}/p.png)"
    assert len(widths(exported(markdown, folder=tmp_path))) == 2
    monkeypatch.setenv("KNN_OFFLINE", "1")
    found = exported(markdown, f"![]({address}/other.png)", folder=tmp_path)
    assert (len(widths(found)), asked) == (2, ["/p.png"])
    assert "KNN_OFFLINE" in found.warnings[0]


def test_what_is_no_picture_is_not_kept(tmp_path, site):
    found = exported(f"![]({site[0]}/page.png)", f"![]({site[0]}/none.png)", folder=tmp_path)
    assert "cannot be read" in found.warnings[0] and "404" in found.warnings[1]
    assert not list(tmp_path.glob(".knnlab-pictures/*"))


@pytest.mark.parametrize(
    ("name", "cause"), [("dropped", "not answer"), ("trickle", "more than 1 s")]
)
def test_a_broken_link_holds_no_other_back(tmp_path, site, monkeypatch, name, cause):
    monkeypatch.setattr("knnlab.export.pictures.DEADLINE", 1)
    found = exported(f"![]({site[0]}/{name}.png)", f"![]({site[0]}/p.png)", folder=tmp_path)
    assert (len(widths(found)), [cause in warning for warning in found.warnings]) == (1, [True])


def test_another_folders_picture_never_stands_in():
    folder = DATA / "documents/pictures"
    found = exported((folder / "report.md").read_text("utf-8"), folder=folder)
    assert "lab2/result.png is missing" in found.warnings[0]
    (ramp,) = (content for name, content in found.document.files.items() if ".png" in name)
    darkest, lightest = Image.open(io.BytesIO(ramp)).convert("L").getextrema()
    assert darkest < 10 and 220 < lightest < 255
    assert len(Image.open(io.BytesIO(ramp)).getcolors()) > 30


def test_a_picture_from_outside(tmp_path, capsys):
    draw(tmp_path / "private.png")
    (folder := tmp_path / "work").mkdir()
    links = ["![](../private.png)", f"![]({tmp_path / 'private.png'})"]
    found = exported(*links, folder=folder)
    assert (widths(found), ["outside" in one for one in found.warnings]) == ([], [True, True])
    (folder / "a.md").write_text(links[0])
    assert main(["report", str(folder / "a.md"), "--out", str(tmp_path / "out")]) == 0
    assert "comes from outside the project" in capsys.readouterr().err
    assert "<img" in (tmp_path / "out/report.html").read_text("utf-8")
