"""How spaCy's model is found, and what happens without it. Downloads come from a local server."""

import functools
import hashlib
import http.server
import shlex
import shutil
import sys
import threading
import zipfile
from pathlib import Path

import en_core_web_sm
import pytest

from dev import host, models

NAME = "en_core_web_sm"
REQUIREMENTS = host.ROOT / "requirements.txt"
VERSIONED = f"{NAME}-{en_core_web_sm.__version__}"
MODEL = Path(en_core_web_sm.__file__).parent / VERSIONED


@pytest.fixture(scope="module")
def parse():
    node = functools.partial(host.call, "FRAPParsePrompt", clip=models.random_clip("sd15"))
    return lambda **inputs: node(text="a red cat", **inputs)[1]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """The installed model, packed as its makers pack it."""
    file = tmp_path_factory.mktemp("served") / "model.whl"
    with zipfile.ZipFile(file, "w") as archive:
        for path in MODEL.rglob("*"):
            archive.write(path, Path(NAME, VERSIONED, path.relative_to(MODEL)))
    return file


@pytest.fixture
def module():
    module = host.pack("frap_core.prompt.language_model")
    module.load.cache_clear()
    yield module
    module.load.cache_clear()


@pytest.fixture
def folder(module, tmp_path, monkeypatch):
    """`models/spacy` in an empty models folder."""
    monkeypatch.setattr("folder_paths.models_dir", str(tmp_path))
    return tmp_path / "spacy"


@pytest.fixture(autouse=True)
def requests(module, wheel, monkeypatch):
    """Points the download at a local server, and lists the requests that reach it."""
    seen = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_request(self, *_):
            seen.append(self.path)

    handler = functools.partial(Handler, directory=wheel.parent)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        url = f"http://127.0.0.1:{server.server_port}/{wheel.name}"
        digest = hashlib.sha256(wheel.read_bytes()).hexdigest()
        monkeypatch.setitem(module.DOWNLOADS, NAME, module.Download(url, digest))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield seen
        server.shutdown()


@pytest.fixture
def uninstalled(monkeypatch):
    for name in ("sm", "md"):
        monkeypatch.setitem(sys.modules, f"en_core_web_{name}", None)


def test_an_installed_package_comes_first(parse, folder, requests):
    (folder / NAME).mkdir(parents=True)
    (folder / NAME / "config.cfg").write_text("broken")
    assert (parse(), requests) == ("cat: red", [])


@pytest.mark.parametrize(
    "place", [VERSIONED, f"{NAME}/{VERSIONED}", f"{VERSIONED}-py3/{NAME}/{VERSIONED}"]
)
def test_the_models_folder_comes_second(parse, folder, requests, uninstalled, place):
    shutil.copytree(MODEL, folder / place)
    assert (parse(), requests) == ("cat: red", [])


def test_the_download_comes_last_and_only_once(parse, module, folder, requests, uninstalled):
    assert parse() == "cat: red"
    module.load.cache_clear()
    assert parse() == "cat: red"
    assert (requests, list(folder.iterdir())) == (["/model.whl"], [folder / VERSIONED])


@pytest.mark.parametrize("fault", ["sha256", "url"])
def test_a_failed_download_leaves_nothing_and_gives_the_fix(
    parse, module, folder, uninstalled, monkeypatch, fault
):
    good = module.DOWNLOADS[NAME]
    wrong = {"sha256": "0" * 64, "url": f"{good.url}.missing"}[fault]
    monkeypatch.setitem(module.DOWNLOADS, NAME, good._replace(**{fault: wrong}))
    with pytest.raises(Exception, match=f"-m spacy download {NAME}.*type the objects"):
        parse()
    assert not list(folder.iterdir())
    assert parse(objects="cat") == "cat"
    monkeypatch.setitem(module.DOWNLOADS, NAME, good)
    assert parse() == "cat: red"


def test_another_model_is_read_from_the_folder_and_never_downloaded(
    parse, folder, requests, uninstalled
):
    with pytest.raises(Exception, match="-m spacy download en_core_web_md"):
        parse(language_model="en_core_web_md")
    shutil.copytree(MODEL, folder / "en_core_web_md")
    assert (parse(language_model="en_core_web_md"), requests) == ("cat: red", [])


def test_a_damaged_model_is_named_with_the_fix(parse, folder, uninstalled):
    shutil.copytree(MODEL, folder / VERSIONED)
    (folder / VERSIONED / "config.cfg").write_text("broken")
    with pytest.raises(Exception, match=f"could not load .*{VERSIONED}(?s:.*)Delete it"):
        parse()


def test_without_spacy_typed_objects_work_and_the_error_gives_the_fix(parse, monkeypatch):
    monkeypatch.setitem(sys.modules, "spacy", None)
    assert parse(objects="cat: red") == "cat: red"
    with pytest.raises(Exception, match=r"pip install -r \S+requirements\.txt.*type the objects"):
        parse()


def test_the_errors_commands_run_this_python_from_any_folder(
    parse, folder, uninstalled, monkeypatch, tmp_path
):
    """As on a portable install, where `python` is another one, in a folder with a space."""
    python = tmp_path / "Comfy UI" / "python"
    monkeypatch.setattr(sys, "executable", str(python))

    def command(**inputs):
        with pytest.raises(ValueError) as caught:
            parse(**inputs)
        return shlex.split(str(caught.value).split("`")[1])

    download = ["-m", "spacy", "download", "en_core_web_md"]
    assert command(language_model="en_core_web_md") == [str(python), *download]
    monkeypatch.setitem(sys.modules, "spacy", None)
    assert command() == [str(python), "-m", "pip", "install", "-r", str(REQUIREMENTS)]
