import dataclasses
import os
import re
import signal
import subprocess
import sys
import time
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from media import cut, encode, endless, numbered, street, wait_for

import fmda
from fmda.cli import main, progress
from fmda.draw import colour_of
from fmda.io.frames import open_clip, stream
from fmda.io.video_writer import VideoWriter
from fmda.methods import method_class

FMDA = [sys.executable, "-m", "fmda"]
TRACK = "track street.mp4 --box 10,40,16,36"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # Whether kernels load quickly depends on the cache and the machine.
    monkeypatch.setattr(progress, "_PATIENCE_SECONDS", 3600)
    street(tmp_path / "street.mp4", movflags="faststart")


def run(command):
    try:
        return main(command.split())
    except SystemExit as exit:
        return exit.code


def length_of(video):
    return sum(1 for _ in fmda.read_frames(video))


@pytest.mark.parametrize("arguments", [["--help"], ["track", "--help"], ["--version"]])
def test_help_imports_nothing_heavy(arguments):
    done = subprocess.run([sys.executable, "-X", "importtime", *FMDA[1:], *arguments], capture_output=True)
    assert done.returncode == 0 and b"fmda" in done.stdout
    assert not re.search(rb"\| +(numba|av|matplotlib|scipy)$", done.stderr, re.MULTILINE)


def test_tracks_go_to_standard_output_and_nothing_else_does(capsys):
    assert run(f"{TRACK} --box -4,60,16,36 --start 3 --stop 6") == 0
    fmda.track("street.mp4", [(10, 40, 16, 36), (-4, 60, 16, 36)], start=3, stop=6).save("library.csv")
    assert capsys.readouterr().out == Path("library.csv").read_text()


@pytest.mark.parametrize("ending", ["csv", "txt", "xml", "jsonl"])
def test_each_format_is_written_and_starts_another_run(ending):
    assert run(f"{TRACK} --start 2 -o first.{ending}") == 0
    assert run(f"track street.mp4 --boxes first.{ending} -o second.csv") == 0
    result = fmda.read_tracks("second.csv")
    assert result.frames.tolist() == list(range(2, 20)) and tuple(result.boxes[0]) == (10, 40, 16, 36)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("track missing.mp4 --box 1,2,3,4", "missing.mp4: no such file"),
        ("track notes.txt --box 1,2,3,4", "notes.txt is not a video"),
        ("track street.mp4", "say what to follow"),
        ("track street.mp4 --box 1,2,3", "four numbers"),
        ("track street.mp4 --box 1,5;2,5;3,5;4,5", "four numbers"),
        ("track street.mp4 --box 1,2,0,4", "is empty"),
        ("track street.mp4 --box 1,2,nan,4", "not finite"),
        ("track street.mp4 --box 900,2,3,4", "outside the 160×120 frame"),
        ("track street.mp4 --boxes notes.txt", "notes.txt"),
        (f"{TRACK} --start 20", "no frame 20"),
        (f"{TRACK} --start 5 --stop 2", "no less than start"),
        (f"{TRACK} --threads -1", "whole number"),
        (f"{TRACK} --method best", "invalid choice"),
        (f"{TRACK} --detect-every 5", "needs --detections"),
        (f"{TRACK} --config notes.txt", "line 1"),
        (f"{TRACK} --video a.gif", ".mp4"),
        (f"{TRACK} --video missing/a.mp4", "does not exist"),
        (f"{TRACK} --video ./street.mp4", "would overwrite the input"),
        ("track street.mp4 --boxes old.csv", "would overwrite the input"),
    ],
)
def test_bad_input_is_one_line_and_touches_nothing(command, message, capsys):
    Path("notes.txt").write_text("some words\n")
    Path("old.csv").write_text("x,y,w,h\n1,2,3,4\n")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert run(f"{command} -o old.csv") == 2
    printed = capsys.readouterr()
    assert message in printed.err and printed.err.count("\n") == 1 and not printed.out
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_config_reaches_the_tracker_and_a_typo_names_the_nearest_key(monkeypatch, capsys):
    config_class = method_class("joint").config_class
    field = next(field for field in dataclasses.fields(config_class) if type(field.default) in (int, float))
    value = field.default + (1 if type(field.default) is int else field.default / 100)
    made = []
    monkeypatch.setattr("fmda.cli.track.Tracker", lambda *_, **o: made.append(o) or fmda.Tracker(**o))
    for text in (f"\ufeff{field.name} = {value}", f"[joint]\n{field.name} = {value}\n[paper]\nother = 1"):
        Path("a.toml").write_text(text, encoding="utf-8")
        assert run(f"{TRACK} --stop 1 --config a.toml") == 0
        assert getattr(made.pop()["config"], field.name) == value
    for text, message in [
        (f"{field.name}x = 1", f"nearest is {field.name!r}"),
        ("[paper]", "method is joint"),
    ]:
        Path("a.toml").write_text(text)
        assert run(f"{TRACK} --config a.toml") == 2
        assert message in capsys.readouterr().err


def test_render_and_video_draw_the_same_frames_with_the_sources_timing():
    encode("uneven.mkv", numbered(4, 47, 63) // 4, "ffv1", pixels="bgr0", milliseconds=[0, 40, 500, 520])
    assert run("track uneven.mkv --box 10,20,30,20 -o a.csv --video a.mp4") == 0
    assert run("render uneven.mkv a.csv -o b.mp4") == 0
    for video in ("a.mp4", "b.mp4"):
        frames = list(stream(open_clip(video)))
        assert [frame.time for frame in frames] == pytest.approx([0, 0.04, 0.5, 0.52])
        assert frames[0].pixels[20, 20:38].mean() == pytest.approx(np.mean(colour_of(1)), abs=50)
    assert run("render uneven.mkv a.csv -o uneven.mkv") == 2


@pytest.mark.parametrize("ending", ["csv", "xml"])
def test_a_truncated_video_keeps_the_frames_done(ending, capsys):
    cut(Path("street.mp4"), 0.93)
    assert run(f"{TRACK} -o a.{ending} --video a.mp4") == 2
    last = int(re.search(r"cut short.*stopped after frame (\d+)", capsys.readouterr().err)[1])
    assert 0 < last == fmda.read_tracks(f"a.{ending}").frames[-1] == length_of("a.mp4") - 1


def test_a_failing_encoder_keeps_the_frames_done(monkeypatch, capsys):
    def fail_later(writer, picture, time, write=VideoWriter.write):
        if time > 0.2:
            raise fmda.FileError("cannot write a.mp4: No space left on device")
        write(writer, picture, time)

    monkeypatch.setattr(VideoWriter, "write", fail_later)
    assert run(f"{TRACK} -o a.csv --video a.mp4") == 2
    assert "No space left on device; stopped after frame 5" in capsys.readouterr().err
    assert len(fmda.read_tracks("a.csv")) == length_of("a.mp4") == 6


@pytest.mark.skipif(os.name != "posix", reason="sends signals")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_leaves_valid_files_and_says_where(number):
    endless(Path("long.h264"))
    command = [*FMDA, "track", "long.h264", "--box", "10,40,16,36", "-o", "a.xml", "--video", "a.mp4"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        wait_for(lambda: Path("a.mp4").exists() and Path("a.xml").exists() and not time.sleep(0.1))
        process.send_signal(number)
        message = process.communicate(timeout=60)[1]
    last = int(re.search(r"interrupted; stopped after frame (\d+)", message)[1])
    assert process.returncode == 130 and "Traceback" not in message
    assert length_of("a.mp4") == last + 1 and fmda.read_tracks("a.xml").frames[0] == 0


def test_a_closed_pipe_ends_the_run_quietly():
    endless(Path("long.h264"))
    command = [*FMDA, "track", "long.h264", "--box", "10,40,16,36"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith(b"frame,time,id")
        process.stdout.close()
        assert b"pipe" not in process.stderr.read()
    assert process.returncode == 141


def test_slow_kernel_loading_is_explained(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_PATIENCE_SECONDS", 0)
    monkeypatch.setattr(
        progress, "warm_up", lambda *_: wait_for(lambda: "compiling" in capsys.readouterr().err, 20)
    )
    assert run(f"{TRACK} --stop 1") == 0


def test_memory_does_not_grow_with_the_clip():
    endless(Path("long.h264"), 60)
    peaks = []
    for stop in (50, 200, 1200):
        tracemalloc.start()
        assert run(f"track long.h264 --box 10,40,16,36 --stop {stop} -o a.csv --video a.mp4 --threads 1") == 0
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < peaks[1] + 100_000


def test_the_demo_prints_the_score_of_the_files_it_writes(capsys):
    assert run("demo --out here/demo") == 0
    scores = fmda.evaluate("here/demo/tracks.csv", "here/demo/truth.csv")
    assert float(re.search(r"success ([\d.]+)", capsys.readouterr().out)[1]) == pytest.approx(
        scores.success, abs=0.005
    )
    assert length_of("here/demo/tracks.mp4") == length_of("here/demo/scene.mp4") == 150
    assert length_of("here/demo/tracks.jpg") == 1


@pytest.mark.parametrize(("stop", "ends"), [("--stop 5", True), ("", False)])
def test_cvat_tracks_end_where_the_run_stops_before_the_video_does(stop, ends):
    assert run(f"{TRACK} {stop} -o tracks.xml") == 0
    assert ('outside="1"' in Path("tracks.xml").read_text()) == ends
