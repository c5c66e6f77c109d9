import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from media import cut, endless, street, wait_for

import fmda
from fmda import Job
from fmda.cli import main
from fmda.cli.batch import read_jobs

BOX = (10, 40, 16, 36)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    street(tmp_path / "street.mp4", movflags="faststart")
    fmda.warm_up()


def in_threads(*jobs, **options):
    with ThreadPoolExecutor(2) as executor:
        return fmda.track_many(jobs, executor, **options)


def drafts(output):
    return [path for path in Path().glob(f".*.{output}") if path.stat().st_size]


def crash(frame):
    os._exit(1)


def test_bad_jobs_fail_alone_and_good_ones_match_track():
    street(Path("cut.mp4"), movflags="faststart")
    cut(Path("cut.mp4"), 0.93)
    jobs = [
        Job("street.mp4", "a.csv", [BOX]),
        Job("missing.mp4", "b.csv", [BOX]),
        Job("cut.mp4", "c.csv", [BOX]),
        Job("street.mp4", "street.mp4", [BOX]),
        Job("street.mp4", "twice.csv", [BOX]),
        Job("street.mp4", "./twice.csv", [BOX]),
        Job("street.mp4", "d.csv"),
        Job("street.mp4", "e.xml", np.array([BOX])),
    ]
    outcomes = fmda.track_many(jobs, workers=2)
    assert all(outcome.job is job for outcome, job in zip(outcomes, jobs, strict=True))
    assert [outcome.ok for outcome in outcomes] == [True, *[False] * 6, True]
    assert all(isinstance(outcome.error, fmda.FmdaError) for outcome in outcomes[1:-1])
    fmda.track("street.mp4", [BOX]).save("alone.csv")
    assert Path("a.csv").read_text() == Path("alone.csv").read_text() and outcomes[0].frames == 20
    assert not Path("c.csv").exists() and len(fmda.read_tracks("c.csv.partial")) > 0


def test_a_job_that_kills_its_worker_fails_alone():
    jobs = [Job("street.mp4", f"{n}.csv", [BOX], crash if n == 1 else None) for n in range(5)]
    assert [outcome.ok for outcome in fmda.track_many(jobs, workers=2)] == [True, False, True, True, True]


def test_a_rerun_skips_only_what_is_whole_and_current():
    Path("boxes.csv").write_text("x,y,w,h\n10,40,16,36\n")
    job = Job("street.mp4", "a.csv", "boxes.csv")
    assert [in_threads(job)[0].skipped for _ in range(2)] == [False, True]
    whole = Path("a.csv").read_text()
    part = "".join(whole.splitlines(keepends=True)[:5])
    Path("a.csv").write_text(part)
    assert not in_threads(job)[0].skipped
    assert (Path("a.csv").read_text(), Path("a.csv.1.bak").read_text()) == (whole, part)
    Path("boxes.csv").write_text("x,y,w,h\n100,40,16,36\n")
    assert not in_threads(job)[0].skipped and fmda.read_tracks("a.csv").boxes[0, 0] == 100
    assert not in_threads(job, seed=1)[0].skipped
    Path("street.mp4").unlink()
    assert in_threads(job, seed=1)[0].skipped


def test_the_table_is_read_as_people_save_it(tmp_path):
    Path("jobs.csv").write_text(
        "\ufeffMonday\r\n\r\nOutput;SOURCE;Boxes;Detect every\r\n"
        'a.csv; clips\\a.mp4;"1,2,3,4; 5,6,7,8";5,0\r\n;;;\r\n',
        encoding="utf-8",
    )
    boxes = [(1, 2, 3, 4), (5, 6, 7, 8)]
    assert read_jobs(str(tmp_path / "jobs.csv")) == [
        Job(tmp_path / "clips/a.mp4", tmp_path / "a.csv", boxes, detect_every=5)
    ]
    Path("jobs.csv").write_text("source,output,start\na.mp4,a.csv,1\nb.mp4,b.csv,soon\n")
    with pytest.raises(fmda.InputError, match=r"line 3.*'soon'"):
        read_jobs("jobs.csv")
    Path("jobs.csv").write_text("source,output,notes,detection\na.mp4,a.csv,rain,det.txt\n")
    with pytest.raises(fmda.InputError, match="'detection'; write 'detections'"):
        read_jobs("jobs.csv")


def test_the_command_reports_each_failure_and_skips_on_a_rerun(capsys):
    Path("work").mkdir()
    Path("work/jobs.csv").write_text(
        "source,output,boxes\n../street.mp4,a.txt,10 40 16 36\nno.mp4,b.txt,1 2 3 4"
    )
    for summary in ("1 done, 0 skipped", "0 done, 1 skipped"):
        assert main(["batch", "work/jobs.csv", "--workers", "2"]) == 2
        message = capsys.readouterr().err
        assert summary in message and "failed work/no.mp4" in message
    assert Path("work/a.txt").exists()


@pytest.mark.skipif(os.name != "posix", reason="sends signals")
def test_ctrl_c_ends_the_workers_and_leaves_no_output():
    endless(Path("long.h264"))
    Path("jobs.csv").write_text("source,output,boxes\nlong.h264,a.csv,1 2 9 9\nlong.h264,b.csv,1 2 9 9\n")
    command = [sys.executable, "-m", "fmda", "batch", "jobs.csv", "--workers", "1"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        wait_for(lambda: drafts("a.csv"))
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode == 130 and not Path("a.csv").exists() and not Path("b.csv").exists()


@pytest.mark.skipif(os.name != "posix", reason="sends signals")
def test_a_dask_cluster_finishes_although_a_worker_is_killed_mid_job(capsys):
    distributed = pytest.importorskip("distributed")
    victim = Path("victim").absolute()

    def stall_once(frame, calls=[]):  # noqa: B006
        """Stop half way through the first attempt, and say in which process."""
        calls.append(None)
        if len(calls) == 10 and not victim.exists():
            victim.write_text(str(os.getpid()))
            signal.pause()

    cluster = distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    )
    with cluster, distributed.Client(cluster) as client, ThreadPoolExecutor(1) as background:
        workers = client.run(os.getpid).values()
        jobs = [Job("street.mp4", "a.csv", [BOX], stall_once), Job("no.mp4", "b.csv", [BOX])]
        running = background.submit(fmda.track_many, jobs, client.get_executor())
        pid = int(wait_for(lambda: victim.exists() and victim.read_text()))
        assert pid in workers and drafts("a.csv") and not Path("a.csv").exists()
        os.kill(pid, signal.SIGKILL)
        assert [outcome.ok for outcome in running.result(240)] == [True, False]
        assert not drafts("a.csv")

        Path("jobs.csv").write_text("source,output,boxes\nstreet.mp4,c.csv,10 40 16 36\n")
        for summary in ("1 done", "1 skipped"):
            assert main(["batch", "jobs.csv", "--scheduler", cluster.scheduler_address]) == 0
            assert summary in capsys.readouterr().err
    fmda.track("street.mp4", [BOX]).save("alone.csv")
    assert Path("a.csv").read_text() == Path("c.csv").read_text() == Path("alone.csv").read_text()


def test_motion_names_the_built_in_detector_and_not_a_file():
    Path("jobs.csv").write_text("source,output,detections\nstreet.mp4,a.csv,motion\n")
    (outcome,) = in_threads(*read_jobs("jobs.csv"))
    assert outcome.error is None
    fmda.track("street.mp4", detections="motion").save("b.csv")
    assert Path("a.csv").read_text() == Path("b.csv").read_text()
