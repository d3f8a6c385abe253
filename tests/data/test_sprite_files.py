"""These shrink dSprites to its first rows. test_sprites.py checks the full render."""

import hashlib
import http.server
import io
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from rulesplit.data import render_sprites, sprite_files
from rulesplit.data.sprite_files import load_sprites
from rulesplit.data.sprites import classes_of
from rulesplit.errors import RuleSplitError

ROWS = 1000
CLASSES = classes_of(np.arange(ROWS))
IMAGES = render_sprites(CLASSES)
BITS = np.packbits(IMAGES).reshape(ROWS, -1)


class Trap:
    def __reduce__(self):
        return pytest.fail, ("a pickle was loaded",)


def npz(**changes):
    arrays = {"imgs": IMAGES, "latents_classes": CLASSES, "metadata": np.array(Trap()), **changes}
    buffer = io.BytesIO()
    np.savez_compressed(buffer, **{k: v for k, v in arrays.items() if v is not None})
    return buffer.getvalue()


def sha256(content):
    return hashlib.sha256(content).hexdigest()


FILE = npz()


@pytest.fixture(autouse=True)
def _small(monkeypatch):
    monkeypatch.setattr(sprite_files, "COUNT", ROWS)
    monkeypatch.setattr(sprite_files, "_BLOCK", 64)
    monkeypatch.setattr(sprite_files, "RENDER_SHA256", sha256(BITS))
    monkeypatch.setattr(sprite_files, "OFFICIAL_SHA256", sha256(FILE))


@pytest.fixture
def renders(monkeypatch):
    """Counts renders, and slows them so that jobs overlap."""
    calls, render = [], sprite_files.render_bits

    def counted(classes):
        calls.append(time.sleep(0.1))
        return render(classes)

    monkeypatch.setattr(sprite_files, "render_bits", counted)
    return calls


@pytest.fixture
def server(monkeypatch):
    """A server on loopback: its address, and the paths that it was asked for."""
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr(sprite_files, "TIMEOUT", 1)
    asked, done = [], threading.Event()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            if self.path == "/silent":
                return done.wait()
            body = {"/good": FILE, "/cut": FILE[:100], "/login": b"<html>"}.get(self.path)
            if body is None:
                return self.send_error(404)
            self.send_response(200)
            self.send_header("Content-Length", len(FILE if self.path == "/cut" else body))
            self.end_headers()
            return self.wfile.write(body)

        def log_message(self, *arguments):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        threading.Thread(target=running.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{running.server_port}", asked
        done.set()
        running.shutdown()


def test_jobs_that_start_together_render_once_and_all_get_every_image(tmp_path, renders):
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: load_sprites(cache=str(tmp_path / "new")), range(4)))
    assert all(np.array_equal(result.bits, BITS) for result in results)
    assert len(renders) == 1


@pytest.mark.parametrize("damaged", [b"", BITS.tobytes()[:-1], b"\1" + BITS.tobytes()[1:]], ids=len)
def test_a_damaged_cache_is_rebuilt_once(tmp_path, renders, damaged):
    (tmp_path / "dsprites.bits").write_bytes(damaged)
    (tmp_path / ".dsprites.bits.99.partial").write_bytes(b"left by a killed job")
    for _ in range(2):
        assert np.array_equal(load_sprites(cache=str(tmp_path)).bits, BITS)
    assert len(renders) == 1
    assert not list(tmp_path.glob("*.partial"))


def test_a_cache_that_cannot_be_written_names_the_remedy(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(RuleSplitError, match="set RULESPLIT_CACHE"):
        load_sprites(cache=str(tmp_path / "file/cache"))


def test_a_file_is_read_without_its_pickle_and_without_holding_its_pixels(tmp_path):
    (tmp_path / "d.npz").write_bytes(FILE)
    tracemalloc.start()
    sprites = load_sprites(str(tmp_path / "d.npz"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.array_equal(sprites.bits, BITS)
    assert peak < IMAGES.nbytes / 2
    assert list(sprites.source.values()) == ["official", sha256(FILE), sha256(BITS)]


def test_a_file_saved_again_is_read_but_not_called_official(tmp_path):
    np.savez(tmp_path / "d.npz", imgs=IMAGES > 0, latents_classes=CLASSES.astype(np.int32))
    sprites = load_sprites(str(tmp_path / "d.npz"))
    assert (sprites.source["kind"], sprites.source["images_sha256"]) == ("file", sha256(BITS))
    with pytest.raises(RuleSplitError, match="wrong checksum"):
        load_sprites(str(tmp_path / "d.npz"), sha256=sha256(FILE))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "no file at"),
        (b"", "truncated"),
        (FILE[: len(FILE) // 2], "truncated"),
        (FILE[:2000] + bytes(8) + FILE[2008:], "damaged|only 0 and 1"),
        (npz(imgs=None), "no array named imgs"),
        (npz(imgs=IMAGES[:, :32]), r"has shape \(1000, 32, 64\)"),
        (npz(imgs=IMAGES.astype(np.float32)), "must be uint8"),
        (npz(imgs=IMAGES * 200), "only 0 and 1"),
        (npz(imgs=np.asfortranarray(IMAGES)), "Fortran"),
        (npz(latents_classes=CLASSES[::-1]), "not in the official order"),
        (npz(latents_classes=np.full(CLASSES.shape, Trap())), "damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused(tmp_path, content, cause):
    if content is not None:
        (tmp_path / "d.npz").write_bytes(content)
    with pytest.raises(RuleSplitError, match=cause):
        load_sprites(str(tmp_path / "d.npz"))


def test_a_download_is_kept_and_fetched_again_only_when_damaged(tmp_path, server):
    address, asked = server
    for expected_requests in (1, 1, 2):
        if expected_requests == 2:
            (tmp_path / "dsprites.npz").write_bytes(FILE[:-1])
        sprites = load_sprites("download", str(tmp_path), f"{address}/good")
        assert np.array_equal(sprites.bits, BITS)
        assert (sprites.source["kind"], len(asked)) == ("official", expected_requests)


@pytest.mark.parametrize(
    ("path", "cause"),
    [("gone", "404"), ("cut", "bytes early"), ("login", "wrong checksum"), ("silent", "timed out")],
)
def test_a_failed_download_leaves_nothing(tmp_path, server, path, cause):
    with pytest.raises(RuleSplitError, match=cause):
        load_sprites("download", str(tmp_path), f"{server[0]}/{path}")
    assert not list(tmp_path.glob("*npz")) + list(tmp_path.glob("*.partial"))


def test_a_url_alone_fetches_nothing(tmp_path, server):
    with pytest.raises(RuleSplitError, match="only with source=download"):
        load_sprites(cache=str(tmp_path), url=f"{server[0]}/good")
    assert server[1] == []
