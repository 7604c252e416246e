"""Unpacks Debian's packages into a folder, without root. apt checks their signatures."""

import getpass
import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from portbench.errors import UnavailableError, UsageError
from portbench.model.paths import typed

KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")

_RELEASE = "trixie"
_BACKPORTS = f"{_RELEASE}-backports"
_CODENAMES = ("bullseye", "bookworm", "trixie", "forky", "duke", "sid")
_TOOLS = ("apt-get", "dpkg-deb")
_URL = re.compile(r"[a-z+]+:/\S+", re.IGNORECASE)

# The machine's own settings stay for their proxies. These replace its state, hooks and trust.
_SETTINGS = """
#clear APT::Update; #clear APT::Architectures; #clear APT::Install; #clear AptCli; #clear DPkg;
APT::Architecture "{architecture}";
APT::Architectures {{ "{architecture}"; "{host}"; }};
APT::Default-Release "{backports}";
APT::Install-Recommends "false";
APT::Sandbox::User "{user}";
APT::Update::Error-Mode "any";
Acquire::Languages "none";
Dir::State "{folder}";
Dir::State::lists "lists";
Dir::State::status "{folder}/status";
Dir::Cache "{folder}";
Dir::Cache::archives "archives";
Dir::Log "{folder}";
Dir::Etc::sourcelist "{folder}/sources.list";
Dir::Etc::sourceparts "{folder}/none";
Dir::Etc::preferences "{folder}/none/preferences";
Dir::Etc::preferencesparts "{folder}/none";
Dir::Etc::trusted "{folder}/none/trusted.gpg";
Dir::Etc::trustedparts "{folder}/keys";
Acquire::AllowInsecureRepositories "false";
Acquire::AllowWeakRepositories "false";
APT::Get::AllowUnauthenticated "false";
"""


@dataclass(frozen=True)
class Archive:
    mirror: str
    keyring: Path

    @classmethod
    def find(cls, mirror: str | None = None, keyring: Path | None = None) -> "Archive":
        """By default, the mirror that this machine's apt uses, and Debian's keys."""
        if mirror is not None and not _URL.fullmatch(mirror := mirror.strip()):
            raise UsageError(f"--mirror takes the URL of a Debian mirror, not {mirror!r}")
        if keyring is not None and not os.path.isfile(keyring := typed(keyring)):  # noqa: PTH113
            raise UsageError(f"--keyring takes a file of Debian's keys; there is none at {keyring}")
        if not all(map(shutil.which, _TOOLS)):
            raise UnavailableError(
                f"unpacking Debian's packages takes {' and '.join(_TOOLS)}; "
                "most distributions have them in the packages apt and dpkg"
            )
        if keyring is None and not KEYRING.exists():
            raise UnavailableError(
                "Debian's signatures cannot be checked without its keys: install the package "
                f"debian-archive-keyring, or pass --keyring with its file {KEYRING.name}"
            )
        return cls(mirror or _own_mirror(), keyring or KEYRING)

    def download(
        self, packages: Sequence[str], architecture: str, host: str, folder: Path
    ) -> dict[str, Path]:
        """Fetches them and all that they depend on, and returns each one's file by its name."""
        for inner in ("lists/partial", "archives/partial", "keys", "none"):
            (folder / inner).mkdir(parents=True)
        (folder / "status").touch()
        is_armoured = self.keyring.suffix.lower() == ".asc"
        shutil.copyfile(self.keyring, folder / "keys" / ("key.asc" if is_armoured else "key.gpg"))
        mirror = re.sub("^file:", "copy:", self.mirror)  # or apt leaves the packages where they are
        (folder / "sources.list").write_text(
            "".join(f"deb {mirror} {suite} main\n" for suite in (_RELEASE, _BACKPORTS))
        )
        settings = folder / "apt.conf"
        settings.write_text(
            _SETTINGS.format(
                architecture=architecture,
                host=host,
                backports=_BACKPORTS,
                user=getpass.getuser(),
                folder=folder,
            )
        )
        apt = ["apt-get", "--config-file", str(settings), "--quiet", "--yes"]
        _run(*apt, "update")
        _run(*apt, "install", "--download-only", *packages)
        return {file.name.partition("_")[0]: file for file in folder.glob("archives/*.deb")}


def unpack(package: Path, folder: Path) -> None:
    """None of the package's scripts runs."""
    _run("dpkg-deb", "--extract", str(package), str(folder))


def version(package: Path) -> tuple[int, ...]:
    """Its first two numbers."""
    given = _run("dpkg-deb", "--field", str(package), "Version")
    return tuple(map(int, re.findall(r"\d+", given)[:2]))


def _own_mirror() -> str:
    def sources(fields: str, *filters: str) -> list[list[str]]:
        listed = _run("apt-get", "indextargets", "--format", fields, "Component: main", *filters)
        return [line.split() for line in listed.splitlines()]

    # Until the first `apt-get update`, only the name of its release shows whose a source is.
    mirrors = [uri for (uri,) in sources("$(REPO_URI)", "Origin: Debian", "Label: Debian")] or [
        uri
        for uri, release in sources("$(REPO_URI) $(RELEASE)", "--no-release-info")
        if release in _CODENAMES
    ]
    if not mirrors:
        raise UnavailableError(
            "this machine's apt has no Debian mirror among its sources; "
            "pass --mirror with the URL of one from Debian's list of mirrors"
        )
    return mirrors[0]


def _run(*command: str) -> str:
    done = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
    )
    if done.returncode:
        raise UnavailableError(f"{command[0]} failed:\n{done.stderr.strip()}")
    return done.stdout
