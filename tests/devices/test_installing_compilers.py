"""`install-compilers` with the real apt, against a small signed archive in a folder."""

import hashlib
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from helpers import linux_only
from tools import program

import portbench as pb
from portbench.devices.drivers import debian, mesa

pytestmark = linux_only

TRIPLET = f"{os.uname().machine}-linux-gnu" if hasattr(os, "uname") else ""
PACKAGES = {
    "mesa-vulkan-drivers": ("usr/share/vulkan/icd.d/radeon_icd.json", "Depends: libc6\n"),
    "mesa-drm-shim": (f"usr/lib/{TRIPLET}/libamdgpu_noop_drm_shim.so", ""),
    "libc6": (f"usr/lib/{TRIPLET}/ld-linux-test.so", ""),
}


def call(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, **options).stdout


def checksum_lines(data):
    return f"Size: {len(data)}\nSHA256: {hashlib.sha256(data).hexdigest()}\n"


def build_package(folder, name):
    file, depends = PACKAGES[name]
    tree = folder / name
    control = (
        f"Package: {name}\nVersion: 2.100-1\nArchitecture: {mesa.host_architecture()}\n"
        f"Maintainer: nobody\n{depends}Description: a stand-in\n"
    )
    for path, text in ((tree / "DEBIAN/control", control), (tree / file, name)):
        path.parent.mkdir(parents=True)
        path.write_text(text)
    built = folder / "mirror" / f"{name}.deb"
    call(program("dpkg-deb"), "-Znone", "--build", tree, built)
    return f"{control}Filename: {built.name}\n{checksum_lines(built.read_bytes())}"


@pytest.fixture(scope="module")
def signed(tmp_path_factory):
    """Holds `mirror`, the key `trusted.gpg` that signed it, and `other.gpg`."""
    program("apt-get")
    folder = tmp_path_factory.mktemp("archive")
    (folder / "mirror").mkdir()
    index = "\n".join(build_package(folder, name) for name in PACKAGES).encode()
    with tempfile.TemporaryDirectory() as home:  # short, for the agent's socket
        gpg = [program("gpg"), "--homedir", home, "--batch", "--passphrase", ""]
        try:
            for key in ("trusted", "other"):
                call(*gpg, "--quick-generate-key", key, "ed25519", "sign", "never")
                (folder / f"{key}.gpg").write_bytes(call(*gpg, "--export", key))
            for suite in ("trixie", "trixie-backports"):
                listing = f"main/binary-{mesa.host_architecture()}/Packages"
                (path := folder / "mirror/dists" / suite / listing).parent.mkdir(parents=True)
                path.write_bytes(index)
                release = (
                    f"Codename: {suite}\nDate: Sat, 09 Aug 2025 00:00:00 UTC\nComponents: main\n"
                    f"SHA256:\n {hashlib.sha256(index).hexdigest()} {len(index)} {listing}\n"
                ).encode()
                signature = call(*gpg, "--local-user", "trusted", "--clearsign", input=release)
                (path.parents[2] / "InRelease").write_bytes(signature)
                (path.parents[2] / "Release").write_bytes(release)
        finally:
            call("gpgconf", "--homedir", home, "--kill", "gpg-agent")
    return folder


@pytest.fixture
def archive(signed, tmp_path, monkeypatch):
    """A copy to spoil, an empty cache, and a system with no Mesa of its own."""
    monkeypatch.setenv("PORTBENCH_CACHE", str(tmp_path / "my cache"))
    monkeypatch.setattr(mesa, "_SYSTEM_ROOT", tmp_path / "system")
    return shutil.copytree(signed, tmp_path / "archive")


def install(archive, key="trusted.gpg"):
    return list(mesa.install(False, f" {(archive / 'mirror').as_uri()}\n", archive / key))


def found():
    return mesa.find(mesa.GPUS["rdna3"])


def test_it_unpacks_what_is_signed_and_only_once(archive):
    assert found() is None
    install(archive)
    assert found().driver.launcher[0].endswith("ld-linux-test.so")
    assert found().driver.environment["AMDGPU_GPU_ID"] == "navi31"
    assert mesa.find(mesa.GPUS["m1"]) is None
    shutil.rmtree(archive / "mirror")
    assert "They are in" in install(archive)[0]


def test_a_newer_glibc_of_the_machine_stays(archive, monkeypatch):
    monkeypatch.setattr(mesa.platform, "libc_ver", lambda: ("glibc", "2.101"))
    install(archive)
    assert not found().driver.launcher and "amdgpu" in found().driver.environment["LD_PRELOAD"]


def change_a_package(archive):
    path = archive / "mirror/mesa-drm-shim.deb"
    path.write_bytes(path.read_bytes().replace(b"a stand-in", b"a stand-up"))


def drop_the_signatures(archive):
    for path in archive.glob("mirror/dists/*/InRelease"):
        path.unlink()


def trust_another_key(archive):
    (archive / "other.gpg").replace(archive / "trusted.gpg")


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (change_a_package, "Hash Sum mismatch"),
        (drop_the_signatures, "not signed"),
        (trust_another_key, "not signed"),
    ],
)
def test_what_is_not_signed_is_refused_even_by_a_lax_apt(archive, monkeypatch, spoil, cause):
    lax = archive / "lax.conf"
    lax.write_text(
        'Acquire::AllowInsecureRepositories "true"; APT::Get::AllowUnauthenticated "true";'
    )
    monkeypatch.setenv("APT_CONFIG", str(lax))
    monkeypatch.setenv("LC_ALL", "C")
    spoil(archive)
    with pytest.raises(pb.UnavailableError, match=cause):
        install(archive)
    assert [path.suffix for path in (archive.parent / "my cache").iterdir()] == [".lock"]


def test_an_install_that_was_killed_counts_for_nothing_and_is_redone(archive):
    def die_after(package, folder, unpack=debian.unpack):
        unpack(package, folder)
        raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(debian, "unpack", die_after)
        patch.setattr(mesa.shutil, "rmtree", lambda *_, **__: None)  # as a kill leaves no time
        install(archive)
    assert list(archive.parent.glob("my cache/*.partial/root/usr")) and found() is None
    install(archive)
    assert found() and not list(archive.parent.glob("my cache/*.partial"))


def test_the_distributions_packages_serve_without_an_install(archive):
    for name in ("mesa-vulkan-drivers", "mesa-drm-shim", "libc6"):
        debian.unpack(archive / f"mirror/{name}.deb", mesa._SYSTEM_ROOT)
    driver = found().driver
    assert str(mesa._SYSTEM_ROOT) in driver.environment["VK_DRIVER_FILES"] and not driver.launcher


@pytest.mark.parametrize(("release", "is_debian"), [("bookworm", True), ("noble", False)])
def test_the_mirror_is_the_machines_own(archive, monkeypatch, release, is_debian):
    mirror = (archive / "mirror").as_uri()
    (archive / "sources.list").write_text(
        f"deb file:///other stable main\ndeb {mirror} {release} main"
    )
    (archive / "apt.conf").write_text(f'Dir::Etc "{archive}"; Dir::State "{archive}";')
    monkeypatch.setenv("APT_CONFIG", str(archive / "apt.conf"))
    if is_debian:
        chosen = debian.Archive.find(keyring=archive / "trusted.gpg").mirror
        assert Path(chosen.removeprefix("file:")) == archive / "mirror"
    else:
        with pytest.raises(pb.UnavailableError, match="pass --mirror"):
            debian.Archive.find(keyring=archive / "trusted.gpg")


@pytest.mark.parametrize(
    ("mirror", "keyring", "words"),
    [
        ("debian", None, "--mirror takes the URL"),
        ("file:///a trixie main", None, "--mirror takes the URL"),
        ("file:///a", Path("absent.gpg"), "there is none at absent.gpg"),
    ],
)
def test_bad_options_are_named(mirror, keyring, words):
    with pytest.raises(pb.UsageError, match=words):
        debian.Archive.find(mirror, keyring)
