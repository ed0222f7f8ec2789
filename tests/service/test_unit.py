"""The systemd units and `serve --install`, under a stand-in for systemd."""

import grp
import os
import subprocess
import sys
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

import pytest

import pynq_driver as ecc
from hw.spec.cores import SMALL
from pynq_driver.cli import main
from pynq_driver.server import unit
from tests.service.pkcs11 import PRIVATE, RawClient
from tests.service.services import Place, in_thread
from tests.service.systemd import Systemd, parsed

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has systemd")
GROUP = grp.getgrgid(os.getgid()).gr_name
ODD = '/my "keys" 100% $HOME'

# What each image has in /etc/profile.d, its XILINX_XRT, and where its xclbinutil lies.
IMAGES = {
    "3.0.1": ("export XILINX_XRT=/usr", "/usr", "usr/local/bin"),
    "3.1": ("export XILINX_XRT=/usr", "/usr", "usr/bin"),
    "4": (
        "export XILINX_XRT={root}/opt/xilinx/xrt\nexport PATH=$XILINX_XRT/bin:$PATH",
        "{root}/opt/xilinx/xrt",
        "opt/xilinx/xrt/bin",
    ),
    "Kria": ("source {root}/venv/activate\nexport XILINX_XRT=/usr", "/usr", "venv/bin"),
}


@pytest.fixture
def systemd(monkeypatch):
    with ExitStack() as stack:
        place = Place(stack)
        standing_in = stack.enter_context(closing(Systemd(place.folder)))
        monkeypatch.setattr(unit, "DIRECTORY", standing_in.units)
        monkeypatch.setattr(unit, "run_tool", standing_in.run_tool)
        standing_in.place = place
        standing_in.install = ["serve", "--install", "--backend", "software"]
        standing_in.install += ["--socket", place.path]
        yield standing_in


def printed(capsys, *arguments):
    assert main(["serve", "--print-unit", *arguments]) == 0
    return capsys.readouterr().out


def test_the_units_that_ship_are_the_default_ones(capsys):
    python = "/usr/local/share/pynq-venv/bin/python3"
    for name, which in {unit.TOKEN: ["pkcs11"], unit.NAME: []}.items():
        shipped = Path(unit.__file__).with_name(name).read_text()
        assert printed(capsys, *which).replace(unit._quoted(sys.executable), python) == shipped
    settings = parsed(shipped)["Service"]
    assert settings["WorkingDirectory"] == f"/var/lib/{settings['StateDirectory']}"
    assert f"/etc/{settings['ConfigurationDirectory']}" == unit.KEYS


@pytest.mark.parametrize("image", IMAGES)
def test_the_environment_is_the_images(systemd, capsys, monkeypatch, image):
    root = systemd.root
    profile, xrt, tools = (each.format(root=root) for each in IMAGES[image])
    files = {
        "etc/environment": f'PATH="{root}/usr/local/bin:{root}/usr/bin:/usr/bin:/bin"',
        "etc/profile.d/pynq.sh": profile,
        "venv/activate": f"PATH={root}/venv/bin:$PATH",
        f"{tools}/xclbinutil": "",
        "python": '#!/bin/sh\nprintf "%s\\n" "$XILINX_XRT" "$(command -v xclbinutil)" "$@"',
    }
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text + "\n")
        (root / name).chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(root / "python"))
    command, environment = systemd.command_of(printed(capsys, "--keys", ODD))
    seen = subprocess.check_output(command, env=environment, text=True).splitlines()
    assert seen[:2] == [xrt, f"{root}/{tools}/xclbinutil"]
    assert seen[seen.index("--keys") + 1] == ODD


def test_it_starts_after_all_that_touch_the_fabric_at_boot(capsys):
    earlier = {"bootpy", "clear_pl_statefile", "dfx-mgr", "dfx-mgr-fw-load"}
    after = parsed(printed(capsys))["Unit"]["After"].split()
    assert {f"{name}.service" for name in earlier} <= set(after)


def test_the_service_answers_as_soon_as_it_is_installed(systemd, capsys):
    (password := systemd.root / "pass 100%").write_text("open sesame\n")
    install = [*systemd.install, "--group", GROUP, "--password-file", str(password)]
    assert main(install) == 0
    assert systemd.place.connect().keys.new("gateway").encrypted
    assert systemd.enabled == {unit.NAME}
    assert "gateway" in (systemd.root / "var/log/pynq-ecc/audit.log").read_text()

    # The token's clients live through a restart of the service, with other options too.
    with systemd.place.raw(f"{systemd.root}{unit.TOKEN_SOCKET}") as opened:
        (key,) = (client := RawClient(opened)).find(PRIVATE)
        assert main([*install, "--key-limit", "0", "--force"]) == 0
        assert len(client.sign(key, bytes(32))) == 64
    with pytest.raises(ecc.InvalidArgument, match="may own 0 keys"):
        systemd.place.connect().keys.new("another")

    written = (systemd.units / unit.NAME).read_text()
    assert main([*systemd.install, "--blinding"]) == 2 and "--force" in capsys.readouterr().err
    assert main([*systemd.install, "--keys", "/a\nExecStartPre=x", "--force"]) == 2
    assert main([*systemd.install, "--password-file", "-", "--force"]) == 2
    assert main([*install, "--old-password-file", str(password), "--force"]) == 2
    assert (systemd.units / unit.NAME).read_text() == written


def test_a_service_with_a_users_own_core_counts_as_answering(systemd, monkeypatch):
    monkeypatch.setattr(systemd, "start", lambda _: None)
    monkeypatch.setattr(unit, "_PATIENCE_SECONDS", 0)
    with in_thread(core=replace(SMALL, name="mine")) as service:
        assert main([*systemd.install, "--socket", service.path]) == 0


def test_a_service_that_fails_to_start_is_reported_with_its_cause(systemd, capsys):
    (systemd.units / unit.NAME).write_text("another unit")
    assert main([*systemd.install, "--keys", str(systemd.root / "absent"), "--force"]) == 3
    said = capsys.readouterr()
    assert "absent: No such file" in said.err and not said.out
    assert not systemd.enabled and unit.NAME not in systemd.processes


def test_systemctls_word_is_not_enough(systemd, capsys, monkeypatch):
    monkeypatch.setattr(systemd, "start", lambda _: None)
    monkeypatch.setattr(unit, "_PATIENCE_SECONDS", 0)
    assert main(systemd.install) == 3
    assert not capsys.readouterr().out and not systemd.enabled


@pytest.mark.full
def test_systemd_analyze_finds_nothing_wrong(tmp_path, capsys):
    (tmp_path / unit.NAME).write_text(printed(capsys, "--keys", ODD, "--password-file", ODD))
    (tmp_path / unit.TOKEN).write_text(printed(capsys, "pkcs11", "--group", GROUP))
    # These are ordered as on the image, so a cycle would show.
    others = {"bootpy": "", "jupyter": "", "clear_pl_statefile": "After=jupyter.service"}
    for name, order in others.items():
        text = f"[Unit]\n{order}\n[Service]\nType=oneshot\nExecStart=/bin/true\n"
        (tmp_path / f"{name}.service").write_text(text)

    def verify():
        command = ["systemd-analyze", "verify", *tmp_path.iterdir()]
        done = subprocess.run(command, capture_output=True, text=True)
        return done.returncode, [line for line in done.stderr.splitlines() if "pynq-ecc" in line]

    assert verify() == (0, [])
    with (tmp_path / unit.NAME).open("a") as file:
        file.write("Misspelled=yes\n")
    assert verify()[1]
