"""A real scheduler and real workers, on loopback."""

import json
import subprocess
import sys

import pytest
from helpers import SMALL, cli, pipeline, read_json, sets, start, wait_for
from test_processes import is_gone

import blindtune
from blindtune.errors import InputError
from blindtune.workers.dask import DaskWorkers
from blindtune.workers.template import Supplies

WAITS = """
    pathlib.Path(f"started{x}").touch()
    while x != 0.5 and os.path.exists("hold"):
        time.sleep(0.05)
    report(m=x)
"""


class Cluster:
    def __init__(self, folder):
        self.processes, file = [], folder / "scheduler.json"
        self.scheduler = self.launch(
            "scheduler", "--port=0", "--dashboard-address=127.0.0.1:0", "--no-dashboard", f"--scheduler-file={file}"
        )
        wait_for(lambda: file.exists() and file.read_text().endswith("}"))
        self.address = json.loads(file.read_text())["address"]

    def launch(self, *arguments):
        command = [sys.executable, "-m", "dask", *arguments, "--host=127.0.0.1"]
        self.processes.append(subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL))
        return self.processes[-1]

    def add_worker(self):
        return self.launch("worker", self.address, "--nthreads=1", "--no-nanny", "--no-dashboard")


@pytest.fixture
def cluster(tmp_path):
    running = Cluster(tmp_path)
    yield running
    for process in running.processes:
        process.kill()
        process.wait()


@pytest.mark.slow
def test_a_worker_killed_in_mid_study_changes_no_byte(tmp_path, cluster):
    (tmp_path / "run.toml").write_text('[data]\nexample = "iris"')
    run, out = ["run", tmp_path / "run.toml", *sets(SMALL | {"optimize.n_trials": 8})], tmp_path / "spread"
    doomed, _ = cluster.add_worker(), cluster.add_worker()
    study = start(*run, "--out", out, "--scheduler", cluster.address)
    wait_for(lambda: study.poll() is not None or len(list(out.glob("_state/fits/*.npz"))) > 5)
    doomed.kill()
    assert read_json(out / "summary.json")["status"] == "partial"
    assert study.wait(300) == 0, study.stderr.read()
    cli(*run, "--out", tmp_path / "local", "--jobs", 1)
    assert blindtune.compare(out, tmp_path / "local") is None


@pytest.mark.slow
def test_a_lost_scheduler_leaves_a_study_that_resumes_locally(tmp_path, cluster):
    (tmp_path / "hold").touch()
    study = start("run", pipeline(tmp_path, WAITS, sampler="grid"), "--scheduler", cluster.address)
    cluster.add_worker()
    wait_for(lambda: any(tmp_path.glob("started[01].0")))
    cluster.scheduler.kill()
    assert study.wait(120) == 75 and "No scheduler answers" in study.stderr.read()
    (tmp_path / "hold").unlink()
    assert blindtune.resume(tmp_path / "out").summary["best_score"] == 1


def test_a_worker_with_other_versions_is_refused_by_name(cluster):
    import distributed

    cluster.add_worker()
    with distributed.Client(cluster.address) as client:
        client.wait_for_workers(1)
    with pytest.raises(InputError, match=r"Worker tcp://127.* has numpy \d.*the study uses 0.1"):
        DaskWorkers(cluster.address, "", Supplies(None, {}), {"numpy": "0.1"})


def test_two_studies_with_one_folder_path_keep_their_own_data(cluster):
    """Nothing but its client tells one run from another."""
    cluster.add_worker()
    runs = [DaskWorkers(cluster.address, "", Supplies(data, {}), {}) for data in ("first", "second")]
    assert [run.submit(str.upper).result(120) for run in runs] == ["FIRST", "SECOND"]
    runs[1].close()
    assert runs[0].submit(str.title).result(120) == "First"
    runs[0].close()


@pytest.mark.slow
def test_a_killed_run_leaves_no_program_on_the_cluster(tmp_path, cluster):
    body = "pathlib.Path('pid.tmp').write_text(str(os.getpid())); os.rename('pid.tmp', 'pid'); time.sleep(600)"
    cluster.add_worker()
    study = start("run", pipeline(tmp_path, body), "--scheduler", cluster.address)
    wait_for((tmp_path / "pid").exists)
    study.kill()
    study.communicate()
    wait_for(lambda: is_gone(int((tmp_path / "pid").read_text())))


@pytest.mark.slow
def test_a_closure_is_tuned_on_the_cluster_as_it_is_here(tmp_path, cluster, no_figures):
    def tune(name, top=0.3, **options):
        return blindtune.tune(
            lambda x, seed: seed % 7 * x / 99 - abs(x - top),
            {"x": (0.0, 1.0)},
            max_runs=26,
            out=tmp_path / name,
            **options,
        )

    cluster.add_worker()
    assert blindtune.compare(tune("there", scheduler=cluster.address).path, tune("here").path) is None
