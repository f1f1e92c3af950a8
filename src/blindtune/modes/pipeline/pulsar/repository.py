"""A PLEB data repository, read without writing to it, and small private ones made from it."""

import os
import shutil
import subprocess
import tarfile
from collections.abc import Sequence
from pathlib import Path

from blindtune.errors import InputError

IDENTITY = {"user.name": "blindtune", "user.email": "blindtune@localhost", "commit.gpgsign": "false"}


def _environment() -> dict[str, str]:
    """A hook or CI job may have set GIT_DIR, which would aim our commits at the user's repository."""
    aimed = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR")
    return {name: value for name, value in os.environ.items() if name not in aimed}


def git(home: Path, *arguments: str) -> str:
    command = ["git", f"--git-dir={home / '.git'}", "-c", f"core.hooksPath={os.devnull}", *arguments]
    done = subprocess.run(command, cwd=home, env=_environment(), capture_output=True, text=True, check=False)
    if done.returncode:
        raise InputError(f"{home}: git {arguments[0]} failed: {done.stderr.strip()}")
    return done.stdout.strip()


def branch_commits(home: Path) -> dict[str, str]:
    """Empty where `.git` is only a marker, as PLEB allows."""
    if (home / ".git").is_dir() and not (home / ".git" / "HEAD").exists():
        return {}
    listing = git(home, "for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", "refs/heads")
    return dict(line.split() for line in listing.splitlines())


def export(home: Path, commit: str, destination: Path, leaving_out: Sequence[str] = ()) -> None:
    archive = destination.with_suffix(".tar")
    excluded = [f":(exclude,literal){path}" for path in leaving_out]
    git(home, "archive", f"--output={archive}", commit, "--", ".", *excluded)
    with tarfile.open(archive) as tar:
        # Python 3.11.3 and older have no filters, and refuse the argument `filter`.
        tar.extraction_filter = getattr(tarfile, "tar_filter", None)
        tar.extractall(destination)
    archive.unlink()


def commit_as_branch(home: Path, tree: Path, branch: str) -> None:
    """Make the files under `tree` the whole content of a new branch in the private repository `home`."""
    if not (home / ".git").exists():
        home.mkdir(exist_ok=True)
        git(home, "init", "--quiet", "--template=")
        git(home, "config", "core.bare", "false")
        for key, value in IDENTITY.items():
            git(home, "config", key, value)
        (home / ".git" / "info").mkdir()
        (home / ".git" / "info" / "exclude").write_text("logs/\n")  # PLEB stops at a worktree that is not clean
    git(home, "symbolic-ref", "HEAD", f"refs/heads/{branch}")
    git(home, f"--work-tree={tree}", "add", "--all", "--force")
    git(home, f"--work-tree={tree}", "commit", "--quiet", "--allow-empty", "--message=Data for one fold")


def check_out(source: Path, home: Path) -> None:
    """A run's own repository, since steps commit to it and runs overlap."""
    shutil.copytree(source / ".git", home / ".git")
    git(home, "reset", "--quiet", "--hard")
