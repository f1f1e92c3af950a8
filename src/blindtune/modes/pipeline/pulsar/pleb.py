"""Driving the `pleb` on the PATH, always on a private copy of its data."""

import re
import shutil
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from blindtune.config.loader import Config
from blindtune.errors import FitFailed, InputError, suggest
from blindtune.modes.pipeline.datasets import TimData
from blindtune.modes.pipeline.folds import FULL, plan_removals
from blindtune.modes.pipeline.program import Copies, Launch, assignment
from blindtune.modes.pipeline.pulsar import repository
from blindtune.modes.pipeline.pulsar.workflow import Workflow
from blindtune.modes.pipeline.run import ExternalProgram


class Pleb(ExternalProgram):
    reports_own_metrics = False

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self._workflow = Workflow(self) if config.mode == "workflow" else None
        if self._workflow:
            self._workflow.refuse_steps_that_write_elsewhere()
            self._config_path, self.base_settings = self._workflow.config_path, self._workflow.settings
        elif name := config.run.optimize.base_config_path:
            self._config_path = config.path(name)
            self.base_settings = self.read_settings(self._config_path)
        else:
            raise config.error("pipeline.command", "name your program here, or a PLEB base_config_path.")
        self.require_program("pleb", "pipeline.command is not set")
        self.require_program("git", "pipeline.command is not set")
        self._settings = self.base_settings | config.fixed
        self._home, self._dataset = self._locate_data()
        self._commits = self._find_commits()

    def _locate_data(self) -> tuple[Path, Path]:
        for key in ("home_dir", "dataset_name"):
            if not isinstance(self._settings.get(key), str):
                raise InputError(f"{self._config_path}: {key}: PLEB needs it to find the data. Add the key.")
        home = (self._config_path.parent / Path(self._settings["home_dir"]).expanduser()).resolve()
        dataset = (home / Path(self._settings["dataset_name"]).expanduser()).resolve()
        if not (home / ".git").exists():
            raise InputError(f"{self._config_path}: home_dir: {home} holds no .git. Name the data repository.")
        if not dataset.is_relative_to(home):
            raise InputError(f"{self._config_path}: dataset_name: {dataset} must lie inside home_dir.")
        return home, dataset.relative_to(home)

    def _find_commits(self) -> dict[str, str | None]:
        """The branches that a run reads, the main one last. None stands for the working files."""
        wanted = self._settings.get("branches") or [self._settings.get("reference_branch") or "main"]
        known = repository.branch_commits(self._home)
        if self._settings.get("readonly_materialized_dataset") is True or not known:
            self.inputs.track(self._home / self._dataset)
            return dict.fromkeys(reversed(wanted))
        for name in wanted:
            if name not in known:
                raise InputError(f"{self._config_path}: branches: no branch {name!r}. {suggest(name, known)}")
        files = self._workflow.files if self._workflow else []
        text = " ".join([str(self._settings), *(path.read_text(errors="replace") for path in files)])
        others = set(re.findall(r"[\w./+-]+", text)) & known.keys() - set(wanted)
        commits: dict[str, str | None] = {name: known[name] for name in [*sorted(others), *reversed(wanted)]}
        self.inputs.other_digests = {f"data commit of branch {name}": commit for name, commit in commits.items()}
        return commits

    def plan_copies(self) -> Copies:
        with tempfile.TemporaryDirectory() as scratch:
            data = self._unpack(list(self._commits)[-1], Path(scratch) / "tree")
            self.pulsars, (labels, removals) = data.pulsars, self._plan(data)
        self.notes += data.notes
        by_label = dict(zip(removals, labels, strict=False))
        return Copies(
            labels, {name: partial(self._write_repository, name, by_label.get(name)) for name in (*removals, FULL)}
        )

    def _plan(self, data: TimData) -> tuple[list[str], dict[str, np.ndarray]]:
        return plan_removals(data, self.config.folds, self.config.seed, self.config.folds_source)

    def _unpack(self, branch: str, tree: Path) -> TimData:
        """A branch's files, less the pulsars that were not chosen."""
        chosen = self._settings.get("pulsars")
        chosen = [chosen] if isinstance(chosen, str) and chosen != "ALL" else chosen
        pulsars = chosen if isinstance(chosen, list) else None
        if commit := self._commits[branch]:
            paths = map(Path, repository.git(self._home, "ls-tree", "-r", "--name-only", commit).splitlines())
            roots = [path for path in paths if path.name == f"{path.parent.name}_all.tim"]
            unchosen = [str(root.parent) for root in roots if pulsars and root.parent.name not in pulsars]
            repository.export(self._home, commit, tree, unchosen)
        else:
            shutil.copytree(self._home / self._dataset, tree / self._dataset, copy_function=shutil.copyfile)
        try:
            return TimData(tree / self._dataset, pulsars)
        except InputError as error:
            raise InputError(str(error).replace(str(tree), f"{self._home} (branch {branch})")) from None

    def _write_repository(self, name: str, label: str | None, home: Path) -> None:
        for branch in self._commits:
            with tempfile.TemporaryDirectory() as scratch:
                tree = Path(scratch) / "tree"
                data = self._unpack(branch, tree)
                labels, removals = self._plan(data)
                # A fold goes by its label, since another branch may have other backends.
                removed = (
                    dict(zip(labels, removals.values(), strict=False)).get(label)
                    if label is not None
                    else removals.get(name)
                )
                data.remove_in_place(np.zeros(len(data), bool) if removed is None else removed)
                repository.commit_as_branch(home, tree, branch)

    def check_run(self, launch: Launch) -> None:
        """When PQC fails, pleb exits with 0 and tells the cause only in its summary."""
        import pandas as pd

        for summary in sorted(launch.out_dir.rglob("qc_summary.tsv")):
            table = pd.read_csv(summary, sep="\t", dtype=str, keep_default_na=False, encoding_errors="replace")
            for row in table.to_dict("records"):
                if row.get("qc_error") or row.get("qc_status", "").endswith("_failed"):
                    cause = _cause(row.get("qc_error", "")).replace(f"{launch.folder}/", "")
                    raise FitFailed(f"PQC failed on pulsar {row.get('pulsar')}: {cause:.300}")

    def command(self, launch: Launch) -> list[str]:
        assert launch.data is not None
        repository.check_out(launch.data, launch.scratch)
        confining = {
            "home_dir": str(launch.scratch),
            "dataset_name": str(self._dataset),
            "results_dir": str(launch.out_dir),
            "outdir_name": "run",
        }
        image = self._settings.get("singularity_image")
        if isinstance(image, str) and (self._home / image).is_file():  # rarely committed, so not in the copy
            confining["singularity_image"] = str(self._home / image)
        if self._workflow:
            return [
                "pleb",
                "workflow",
                "--file",
                str(self._workflow.write(launch.folder, launch.settings, confining)),
            ]
        sets = (assignment(key, value) for key, value in (launch.settings | confining).items())
        return [
            "pleb",
            "--config",
            str(self._config_path),
            *(word for text in sets for word in ("--set", text)),
        ]


def _cause(output: str) -> str:
    """Of PQC's stderr and stdout, which PLEB joins: the last line that names an error, without its time."""
    lines = re.split(r"\s*\n|; std(?:err|out): ", output.strip() or "no cause given")
    errors = [line for line in lines if re.search(r"Error|ERROR|Exception", line)]
    return re.sub(r"^[\d:, -]+\| ", "", (errors or lines)[-1])
