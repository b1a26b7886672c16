"""Installs the package as a user would, away from the checkout."""

import json
import os
import re
import shutil
import subprocess
import sys
import venv

import pytest

from affectd import __version__
from fetch import ROOT
from support.mosquitto import free_port
from support.programs import Program, need

PIP = (sys.executable, "-m", "pip")
BUILD = ("wheel", "--no-deps", "--no-build-isolation", "-w")
IMPORT_ALL = """
import affectd, importlib, pkgutil, pydoc
pydoc.render_doc(affectd)
for module in pkgutil.walk_packages(affectd.__path__, "affectd."):
    if module.name != "affectd.__main__":
        importlib.import_module(module.name)
"""
pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]


def attempt(*command, cwd="/"):
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)


def run(*command, cwd):
    result = attempt(*command, cwd=cwd)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture
def repository(tmp_path):
    """The working tree as a fresh clone would have it: without Google's models."""
    git, copy = need("git"), tmp_path / "repository"
    if not (ROOT / ".git").exists():
        pytest.skip("not a git checkout")
    for name in run(git, "ls-files", "-co", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).exists():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    author = ("-c", "user.name=test", "-c", "user.email=test@localhost")
    for arguments in (("init",), ("add", "."), (*author, "commit", "-m", "Test")):
        run(git, *arguments, cwd=copy)
    return copy


def install(home, *words):
    run(*PIP, "--python", home / "bin/python", "install", *words, cwd=home)


def light_requirement(source, repository, folder):
    """The wheel is built from a source archive, as 'python -m build' does it."""
    if source == "git":
        return f"git+{repository.as_uri()}#subdirectory=packaging/tutor"
    archive = (sys.executable, "-m", "hatchling", "build", "-t", "sdist", "-d", folder)
    run(*archive, cwd=repository / "packaging/tutor")
    run(*PIP, *BUILD, folder, next(folder.glob("*.tar.gz")), cwd=folder)
    return next(folder.glob("*.whl"))


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_light_install_has_the_tutors_side_and_little_else(
    source, repository, tmp_path, broker, monkeypatch
):
    home = tmp_path / "venv"
    venv.create(home)
    monkeypatch.delenv("PYTHONPYCACHEPREFIX")  # compiled files count towards the size
    install(home, light_requirement(source, repository, tmp_path / "light"))
    shutil.rmtree(repository)
    (libraries,) = home.glob("lib/*/site-packages")
    names = {path.name.partition("-")[0] for path in libraries.glob("*.dist-info")}
    assert names == {"affectd", "msgspec", "paho_mqtt"}
    assert sum(path.lstat().st_blocks * 512 for path in libraries.rglob("*")) < 30e6
    python, affectd = home / "bin/python", home / "bin/affectd"
    manual = "".join(path.read_text() for path in (ROOT / "docs").rglob("*.md"))
    imports = re.findall(r"from affectd\.tutor[\w.]* import [\w, ]+", manual)
    run(python, "-c", "\n".join([IMPORT_ALL, *imports]), cwd=tmp_path)

    where = ("--broker", broker.address)
    fleet = Program(affectd, "simulate", *where, "--units=1", "--idle")
    with (tmp_path / "events.jsonl").open("w") as file:
        watch = Program(affectd, "watch", *where, "--json", stdout=file)
    try:
        watch.wait_until(lambda: "watching" in watch.output)
        start = ("send", "lesson.start", "subject=ada", "sensors=camera", "--unit=sim-0001")
        fleet.wait_until(lambda: not attempt(affectd, *start, *where).returncode)
        watch.wait_until((tmp_path / "events.jsonl").read_text)
    finally:
        for program in (fleet, watch):
            program.terminate()
            program.wait()
    assert "in 1 lessons" in attempt(affectd, "rules", tmp_path / "events.jsonl").stderr
    store = (f"--to=http://127.0.0.1:{free_port()}/xapi", "--home-page=https://school.example")
    (listed := tmp_path / "consenting").write_text("ada")
    spool = (f"--spool={tmp_path}/spool", f"--consenting={listed}", "--wait=0")
    spool += (tmp_path / "events.jsonl",)
    assert "statements wait" in attempt(affectd, "forward", *store, *spool).stderr

    (table := tmp_path / "events.csv").write_text("lesson,subject\n")
    for lacking in (
        (affectd, "analyze", "lesson.mp4"),
        (affectd, "inspect", "face"),
        (affectd, "rules", table),
        (python, "-c", "from affectd import analyze"),
    ):
        refused = attempt(*lacking)
        assert (refused.returncode, "needs the whole package" in refused.stderr) == (1, True)
    listed = re.findall(r"(?m)^  (\w+)", run(affectd, "--help", cwd=tmp_path))
    assert {f"{name}.py" for name in (*listed, "main", "__init__")} == {
        path.name for path in libraries.glob("affectd/cli/*.py")
    }


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_analyze_works_straight_after_an_install(source, repository, tmp_path, sample, monkeypatch):
    """From git, the build fetches Google's models. From a wheel, pip gets the libraries.

    Each package also replaces the other, whole.
    """
    light = light_requirement("wheel", repository, tmp_path / "light")
    requirement = f"git+{repository.as_uri()}"
    if source == "wheel":
        shutil.copytree(ROOT / "models/google", repository / "models/google")
        run(*PIP, *BUILD, tmp_path, ".", cwd=repository)
        requirement = next(tmp_path.glob("*.whl"))
    home = tmp_path / "venv"
    venv.create(home)
    monkeypatch.delenv("PYTHONPYCACHEPREFIX")  # nothing of this environment is worth keeping
    borrow = ["--no-deps"] if source == "git" else []
    install(home, "--no-compile", "--no-deps", light)
    install(home, "--no-compile", *borrow, requirement)
    if borrow:
        libraries = "\n".join(path for path in sys.path if path.endswith("site-packages"))
        (next(home.glob("lib/*/site-packages")) / "lent.pth").write_text(libraries)
    shutil.rmtree(repository)
    lines = run(home / "bin/affectd", "analyze", sample, "--json", cwd=tmp_path).splitlines()
    assert json.loads(lines[-1])["data"]["expression"] == "happy"
    assert "[broker]" in run(home / "bin/affectd", "config", "template", cwd=tmp_path)
    assert "valid" in run(home / "bin/affectd", "rules", cwd=tmp_path)
    assert list(home.glob("lib/*/site-packages/affectd/tutor/server/static/learner.html"))
    if source == "wheel":
        install(home, "--no-compile", light)
        assert run(home / "bin/affectd", "--version", cwd=home) == f"affectd {__version__}+tutor\n"
        assert not list(home.glob("lib/*/site-packages/affectd/data/models"))
        run(*PIP, "--python", home / "bin/python", "uninstall", "--yes", "affectd", cwd=home)
        assert not [*home.glob("lib/*/site-packages/affectd*"), *home.glob("bin/affectd")]


def test_make_sets_up_again_once_the_light_install_has_replaced_the_whole(tmp_path):
    question = (need("make"), "--question", "-C", ROOT, f"VENV={tmp_path}", f"{tmp_path}/.ready")
    (ready := tmp_path / ".ready").touch()
    assert attempt(*question).returncode == 0
    (light := tmp_path / f"lib/python3/site-packages/affectd-{__version__}+tutor.dist-info").mkdir(
        parents=True
    )
    os.utime(light, (ready.stat().st_mtime + 0.01,) * 2)
    assert attempt(*question).returncode == 1
