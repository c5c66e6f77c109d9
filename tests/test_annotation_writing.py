"""`Trajectories`, the writers, and the checks on output paths."""

import io
import json
import os
import pickle
import tracemalloc
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fmda
from fmda import Box, State, Track, Tracks, Trajectories, read_tracks
from fmda.io.annotations import cvat, open_writer
from fmda.io.outputs import check_outputs

ENDINGS = [".csv", ".txt", ".xml", ".jsonl"]
ONE = Tracks([Track(3, Box(10, 20, 30, 40), 0.5, State.TRACKED)])
TWO = Tracks([Track(9, Box(1, 2, 3, 4), 0.0, State.LOST, "van"), *ONE])

coordinates, sides = st.floats(-500, 5000), st.floats(2, 900)
rows = st.tuples(st.tuples(coordinates, coordinates, sides, sides), st.floats(0, 1), st.sampled_from(State))
clips = st.dictionaries(st.integers(0, 8), st.dictionaries(st.integers(0, 4), rows), max_size=5)


def test_collect_and_by_frame_are_inverses():
    results = [(0, None, ONE), (4, 0.5, TWO)]
    tracks = pickle.loads(pickle.dumps(Trajectories.collect([*results, (5, 0.6, Tracks())])))
    assert list(tracks.by_frame()) == results
    assert (tracks.at(4), tracks.at(2)) == (TWO, Tracks())
    assert (tracks.states == "lost").tolist() == [False, True, False]
    assert (tracks[3].frames.tolist(), tracks[3].labels, tracks[9].labels) == ([0, 4], {}, {9: "van"})
    assert tracks.present.ids.tolist() == [3, 3]
    with pytest.raises(fmda.UnknownIdError):
        tracks[0]


@pytest.mark.parametrize(
    "change",
    [
        {"ids": [1]},
        {"frames": [0, 0]},
        {"frames": [-1, 0]},
        {"frames": [0, 1.5]},
        {"boxes": [[0, 0, 1, 1], [0, 0, 0, 1]]},
        {"scores": [1, np.nan]},
        {"states": ["tracked", "gone"]},
    ],
)
def test_inconsistent_columns_are_refused(change):
    with pytest.raises(fmda.InputError):
        Trajectories(**{"frames": [0, 1], "ids": [1, 1], "boxes": np.ones((2, 4)), **change})


@pytest.mark.parametrize("ending", ENDINGS)
@settings(max_examples=40, derandomize=True, deadline=None)
@given(clip=clips, timed=st.booleans())
def test_round_trip(tmp_path_factory, ending, clip, timed):
    path = tmp_path_factory.getbasetemp() / f"round{ending.upper()}"
    written = Trajectories.collect(
        (frame, frame / 30 if timed else None, Tracks(Track(id, *row) for id, row in targets.items()))
        for frame, targets in clip.items()
    )
    written.save(path)
    read, written = read_tracks(path), written.present if ending == ".txt" else written
    a, b = (np.lexsort((tracks.ids, tracks.frames)) for tracks in (read, written))
    for name in ("frames", "ids") if ending == ".txt" else ("frames", "ids", "states"):
        assert_array_equal(getattr(read, name)[a], getattr(written, name)[b])
    assert_allclose(read.boxes[a], written.boxes[b], atol=0.0011)
    assert_allclose(read.scores[a], written.scores[b], atol=0.00011)
    if ending != ".txt":
        assert_allclose(read.times[a], written.times[b], atol=1e-6)


def written_as(format, *frames):
    stream = io.StringIO()
    with open_writer(stream, format) as writer:
        for index, tracks in enumerate(frames):
            writer.write(index, None, tracks)
    return stream.getvalue()


def test_the_text_of_each_format():
    header = "frame,time,id,x,y,w,h,score,state\n"
    assert written_as(None, ONE) == header + "0,,3,10.000,20.000,30.000,40.000,0.5000,tracked\n"
    assert written_as("mot", TWO) == "1,3,11.000,21.000,30.000,40.000,0.5000,-1,-1,-1\n"
    values = [0, None, 3, 10, 20, 30, 40, 0.5, "tracked", None]
    assert list(json.loads(written_as("jsonl", ONE)).values()) == values


def test_cvat_tracks_end_with_an_outside_box_within_the_clip():
    def outside(*frames):
        boxes = ElementTree.fromstring(written_as("cvat", *frames)).iter("box")
        return [(int(box.get("frame")), int(box.get("outside"))) for box in boxes]

    assert outside(ONE, [], [], ONE, []) == [(0, 0), (1, 1), (3, 0), (4, 1)]
    assert outside(ONE, ONE) == [(0, 0), (1, 0)]


@pytest.mark.parametrize("ending", [".xml", ".jsonl"])
def test_labels_stay_text(tmp_path, ending):
    label = 'a"<b>&amp;\n\té😀 time="nan" "time": nan'
    Trajectories.collect([(0, None, Tracks([ONE[0]._replace(label=label)]))]).save(tmp_path / f"a{ending}")
    assert read_tracks(tmp_path / f"a{ending}").labels == {3: label}


def test_characters_that_xml_cannot_hold_are_replaced():
    document = written_as("cvat", [ONE[0]._replace(label="a\0\ud800")])
    assert ElementTree.fromstring(document).find("track").get("label") == "a\ufffd\ufffd"


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("frames", [0, 3])
def test_an_interrupted_run_leaves_its_frames_or_the_earlier_file(tmp_path, ending, frames):
    path = tmp_path / f"a{ending}"
    path.write_text("earlier")
    with pytest.raises(KeyboardInterrupt), open_writer(path) as writer:
        for index in range(frames):
            writer.write(index, None, ONE)
        raise KeyboardInterrupt
    assert read_tracks(path).frames.tolist() == [0, 1, 2] if frames else path.read_text() == "earlier"
    assert os.listdir(tmp_path) == [path.name]


def test_ctrl_c_while_the_xml_is_put_together_loses_nothing(tmp_path, monkeypatch):
    def interrupted(self, last_frame):
        monkeypatch.undo()
        yield next(self.parts(last_frame))
        raise KeyboardInterrupt

    monkeypatch.setattr(cvat.CvatDocument, "parts", interrupted)
    with pytest.raises(KeyboardInterrupt), open_writer(tmp_path / "a.xml") as writer:
        writer.write(0, None, TWO)
    assert read_tracks(tmp_path / "a.xml").at(0) == TWO


def test_rows_reach_the_file_as_they_come_and_in_order(tmp_path):
    with open_writer(tmp_path / "a.csv") as writer:
        writer.write(5, None, ONE)
        assert read_tracks(tmp_path / "a.csv").at(5) == ONE
        with pytest.raises(fmda.InputError, match="rising"):
            writer.write(5, None, ONE)


@pytest.mark.parametrize("ending", ENDINGS)
def test_memory_is_flat(tmp_path, ending, monkeypatch):
    monkeypatch.setattr(cvat, "_ROWS_IN_MEMORY", 256)
    with open_writer(tmp_path / f"a{ending}") as writer:
        tracemalloc.start()
        for index in range(3000):
            writer.write(index, index / 25, TWO)
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert peak < 150_000
    assert read_tracks(tmp_path / f"a{ending}")[3].frames.tolist() == list(range(3000))


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="no device that is always full")
@pytest.mark.parametrize("format", ["csv", "cvat"])
def test_a_full_disk_is_a_file_error(format):
    with pytest.raises(fmda.FileError, match="No space"), open_writer("/dev/full", format) as writer:
        writer.write(0, None, ONE)


@pytest.mark.parametrize(
    ("name", "message"),
    [("absent/a.csv", "does not exist"), (".", "folder"), ("a.mp4", "end it in"), ("a" * 300, "too long")],
)
def test_a_bad_path_fails_at_once(tmp_path, name, message):
    with pytest.raises(fmda.FmdaError, match=message):
        open_writer(tmp_path / name)
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_no_output_overwrites_an_input(tmp_path, link):
    (tmp_path / "img1").mkdir()
    (frame := tmp_path / "img1" / "1.JPG").touch()
    link(frame, tmp_path / "out.csv")
    for source in (frame, frame.parent, tmp_path):
        with pytest.raises(fmda.FileError, match="overwrite the input"):
            check_outputs([None, tmp_path / "out.csv"], [None, source])
    (earlier := tmp_path / "tracks.csv").touch()
    check_outputs([earlier, os.devnull, os.devnull], [tmp_path])


def test_two_outputs_are_never_one_file(tmp_path):
    os.symlink(tmp_path / "new.csv", tmp_path / "link.mp4")
    with pytest.raises(fmda.FileError, match="same file"):
        check_outputs([tmp_path / "new.csv", tmp_path / "link.mp4"])
