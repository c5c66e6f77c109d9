"""Each format's origin and traps, files as people save them, and files that must be refused."""

import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fmda
from fmda.io import text
from fmda.io.annotations import FORMATS, Start, read_detections, read_start_boxes, read_tracks
from fmda.io.table import read_records

DATA = Path(__file__).parents[2] / "shared" / "data"
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="the real annotation files are absent")

CSV = "frame,id,x,y,w,h\n0,7,10.5,-2,30,40\n1,7,11,-1,30,40.25\n"
BOXES = [[10.5, -2, 30, 40], [11, -1, 30, 40.25]]
PATH = "".join(f"{100 + step},50,20,40\n" for step in range(12))


@pytest.fixture
def saved(tmp_path):
    def save(content, name="boxes.txt"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


def cvat(*boxes):
    return f'<annotations>\n<track id="4" label="car">\n{chr(10).join(boxes)}\n</track></annotations>'


def cvat_box(frame, left, extra=""):
    return f'<box frame="{frame}" xtl="{left}" ytl="0" xbr="{left + 10}" ybr="20" {extra}/>'


@pytest.mark.parametrize(
    "content",
    [
        CSV,
        "\ufeff" + CSV.replace("\n", "\r\n"),
        CSV.replace("\n", "\r"),
        CSV.upper().replace(",", "\t"),
        CSV.replace(",", ";").replace(".", ","),
        CSV.replace(",", "   "),
        CSV.replace(",", ", ").replace("-", "−"),
        CSV.replace("\n", ",\n,,,,\n   \n"),
        "Camera 2, north\n\n# exported 1 2 2024\n" + CSV + "# the end\n",
        "sep=,\n# " + CSV,
        "```csv\n" + CSV + "```\n",
        'Height (px),Width,Top,Left,Track ID,Frame,note\n40,30,-2,"10.5",7,0,"a,\nb"\n40.25,30,-1,11,7.0,1\n',
        "frame,id,x1,y1,x2,y2\n0,7,10.5,-2,40.5,38\n1,7,11,-1,41,39.25\n",
        "frame,id,cx,cy,w,h\n1,7,26,19.125,30,40.25\n0,7,25.5,18,30,40\n",
        "1,7,11.5,-1,30,40\n2\t7\t12\t0\t30\t40.25\n",
        "1,7,11.5,-1,30,40,0.5,-1\n2,7,12,0,30,40.25,0.5,-1\n",
        "1,7,11.5,-1,30,40" + ",0.125" * 900 + "\n2,7,12,0,30,40.25" + ",0.125" * 900,
        "frame,id,bb_left,bb_top,bb_width,bb_height,conf,x,y,z\n"
        "1,7,11.5,-1,30,40,1,-1,-1,-1\n2,7,12,0,30,40.25,1,-1,-1,-1\n",
        '{"frame":0,"id":7,"x":10.5,"y":-2,"w":30,"h":40}\n\n{"H":40.25,"w":30,"y":-1,"x":"11","id":7,"frame":1}',
    ],
    ids=lambda content: ascii(content[:24]),
)
def test_every_spelling_reads_the_same(saved, content):
    tracks = read_tracks(saved(content))
    assert_array_equal(tracks.boxes, BOXES)
    assert (tracks.frames.tolist(), tracks.ids.tolist()) == ([0, 1], [7, 7])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CSV + "\n2,7,n/a,0,5,5", "line 5: x is 'n/a'"),
        (CSV + "2,7,,0,5,5", "line 4: .* missing"),
        (CSV + "2,7,inf,0,5,5", "line 4: .* infinite"),
        (CSV + "2,7,0,0,-5,5", "line 4: .* positive"),
        (CSV + "2,7,1e12,0,5,5", "line 4: .* far outside"),
        (CSV + "2.5,7,0,0,5,5", "line 4: a frame .* 2.5"),
        (CSV + "2,1e17,0,0,5,5", "line 4: an id"),
        (CSV + "2,,0,0,5,5", "line 4: the id is missing"),
        (CSV + "0,7,0,0,5,5", "line 4: id 7 .* line 2"),
        (CSV + "2,7,1,5,0,5,5", "line 4: 7 values"),
        (CSV + '2,7,"1,204",0,5,5', "line 4: '1,204' has a comma"),
        (CSV + '2,7,"0,0,5,5\n3,7,0,0,5,5', "line 4: .* quotes"),
        (CSV.encode() + b"caf\xe9", "line 4: .* UTF-8"),
        (CSV.encode("utf-16"), "line 1: .* UTF-8"),
        ("frame\tx\ty\tw\th\n0\t1,204\t0\t5\t5", "line 2: .* decimals or thousands"),
        ("frame,x,y,w,h,state\n0,1,2,3,4,gone", "line 2: .* 'gone'"),
        ("frame,x,y,w,h,score\n0,1,2,3,4,1\n1,1,2,3,4", "line 3: a score"),
        ("frame,x,x,y,w,h\n0,1,1,2,3,4", "line 1: two columns"),
        ("frame,cx,cy,w,h\n0,0.5,0.5,0.1,0.2", "line 2: .* give pixels"),
        ("picture,who,x,y,w,h\n0,1,0,0,5,5\n0,2,50,0,5,5", "no frame column"),
        ("a,b,c,d\n1,2,3,4", "line 1: 'a,b,c,d' is neither"),
        ("Dear reader", "line 1: .* neither"),
        ("2024\n1,7,11,1,30,40,1,-1,-1,-1", "line 1: .* no header"),
        ("0,1,2,3,4", "line 1: 5 values and no header"),
        ("0,0.0,7,1,2,3,4,1.0,tracked", "line 1: 9 values and no header"),
        ("#DIV/0!,2,3,4\n1,2,3,4", "line 1: x is '#DIV/0!'"),
        ("1,2,3,4\n#N/A,2,3,4", "line 2: x is '#N/A'"),
        ("0,7,1,2,3,4", "line 1: MOT frames count from 1"),
        ("1,7,1,2,3,4,1,-1,-1,-1\n2,7,1,2,3,4", "line 2: 6 values"),
        ("1,-1,1,2,3,4,1\n1,-1,5,6,7,8,1", "line 2: .* detections"),
        ("1\n1,2,3,4,5", "line 2: .* no VOT"),
        ("10,20,40,20,40,60,10,\n11,20,41,20,41,60,11,", "line 1: these 7 values are no VOT"),
        ('{"x":1,"y":2,"w":3,"h":4}\n{"x":1', "line 2: expected a JSON object"),
        ('{"x":true,"y":2,"w":3,"h":4}', "line 1: x is True"),
        ('{"x":' + "[" * 100_000, "line 1: expected a JSON object"),
        ("<html/>", "line 1: the root element"),
        ('<?xml version="1.0" encoding="klingon"?><dataset/>', "line 1: .* UTF-8"),
        (cvat(cvat_box(0, 0))[:-5], "line 4: broken XML"),
        (cvat('<box frame="0"/>'), "line 3: .* 'xtl'"),
        (cvat(cvat_box("one", 0)), "line 3: .* 'one'"),
        (cvat(cvat_box(0, 0, 'outside="maybe"')), "line 3: outside .*'maybe'"),
        (cvat("<polygon/>"), "line 3: .* <polygon>"),
        (cvat(cvat_box(0, 0), cvat_box(10**12, 0)), "line 4: .* limit"),
        ("<dataset>" + "<a>" * 100, "nested"),
        ('<!DOCTYPE d [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]><dataset name="&b;"/>', "line 1: .* entities"),
        ('<!DOCTYPE d [<!ENTITY a SYSTEM "other.txt">]><dataset>&a;</dataset>', "line 1: .* entities"),
        ("1" * text.MAX_LINE, "line 1: .* limit"),
    ],
    ids=lambda value: ascii(value[-20:]),
)
def test_bad_files_are_refused_by_name_and_line(saved, content, message):
    with pytest.raises(fmda.InputError, match=r"boxes\.txt.*" + message) as caught:
        read_tracks(saved(content))
    assert "\n" not in str(caught.value)


def test_line_numbers_and_values_hold_where_a_long_file_turns_untidy(saved):
    rows = "frame;x;y;w;h\n" + "".join(f"{frame};1.5;2;3;4\n" for frame in range(5000)) + "\n"
    assert read_tracks(saved(rows + '5000;"1";2;3;4')).frames.tolist() == list(range(5001))
    with pytest.raises(fmda.InputError, match=r"line 5003: .* positive"):
        read_tracks(saved(rows + "5000;1;2;0;4"))
    with pytest.raises(fmda.InputError, match=r"line 5003: '1,204' has a comma and '1.5' on line 2 "):
        read_tracks(saved(rows + "5000;1,204;2;3;4"))


def test_a_time_in_other_units_is_not_taken_for_seconds(saved):
    assert read_tracks(saved("frame,time (s),x,y,w,h\n1,0.04,1,2,3,4")).times[0] == 0.04
    assert np.isnan(read_tracks(saved("frame,time (ms),x,y,w,h\n1,40,1,2,3,4")).times[0])


def test_size_limits(saved):
    os.truncate(path := saved(CSV), 2**30 + 1)
    with pytest.raises(fmda.InputError, match="1 GiB"):
        read_tracks(path)
    with pytest.raises(fmda.InputError, match="16 MiB"):
        read_tracks(saved('<dataset name="' + "a" * (20 << 20)))
    assert len(read_tracks(saved("<dataset>" + " " * (20 << 20) + "</dataset>"))) == 0


@pytest.mark.skipif(not os.path.isdir("/dev/fd"), reason="pipes have no path here")
@pytest.mark.parametrize("content", [CSV, cvat(cvat_box(0, 0), cvat_box(1, 0))])
def test_a_pipe_is_read_up_to_the_limit(content, monkeypatch):
    def read():
        source, sink = os.pipe()
        with open(source), open(sink, "w") as stream:
            stream.write(content)
            stream.close()
            return read_tracks(f"/dev/fd/{source}")

    assert len(read()) == 2
    monkeypatch.setattr(text, "MAX_BYTES", 30)
    with pytest.raises(fmda.InputError, match="larger than the limit"):
        read()


def test_a_missing_file_or_unknown_format(tmp_path, saved):
    with pytest.raises(fmda.FileError, match=r"absent\.csv"):
        read_tracks(tmp_path / "absent.csv")
    with pytest.raises(fmda.InputError, match="'yolo'"):
        read_tracks(saved(CSV), "yolo")


def test_mot_truth_ignores_rows_but_a_result_keeps_them(saved):
    path = saved("1,1,1,1,5,5,1,1,1\n1,2,1,1,5,5,0,1,1\n1,3,1,1,5,5,1,7,1\n")
    assert read_tracks(path).ids.tolist() == [1]
    assert read_tracks(path, truth=False).ids.tolist() == [1, 2, 3]
    # With ten columns, the eighth is a world coordinate.
    path = saved("1,1,1,1,5,5,0.5,1,2,0\n1,2,1,1,5,5,0,1,2,0\n1,3,1,1,5,5,1,7,2,0\n")
    assert read_tracks(path).ids.tolist() == [1, 2, 3]
    assert read_tracks(path, truth=True).ids.tolist() == [1, 3]


def test_vot_regions(saved):
    content = "1\n1,2,3,4\n5,0,10,5,5,10,0,5\nNaN,NaN,NaN,NaN\nm10,20,4,3,5,2\nm10,20,4,3,3,2,7\n0\n"
    tracks = read_tracks(saved(content))
    assert tracks.frames.tolist() == [1, 2, 4, 5]
    assert tracks.boxes.tolist() == [[1, 2, 3, 4], [0, 0, 10, 10], [11, 21, 2, 1], [10, 20, 4, 2]]


def test_otb_absences_keep_their_frames(saved):
    assert read_tracks(saved("1,1,5,5\n0,0,0,0\nNaN,NaN,NaN,NaN\n2,2,5,5")).frames.tolist() == [0, 3]


@pytest.mark.parametrize(
    ("name", "content", "format", "lefts"),
    [
        ("groundtruth_rect.txt", "100,50,20,40\n300,50,20,40", None, [99]),
        ("groundtruth.txt", PATH, None, [100]),
        ("copy.txt", PATH, None, [99]),
        ("copy.txt", PATH, "VOT", [100]),
        ("copy.txt", PATH, "csv", [100]),
        ("typed.txt", "100,50,20,40", None, [100]),
        ("typed.txt", "100 50 20 40\n300 50 20 40", None, [100, 300]),
        ("typed.txt", "100 50 20 40\n300 50 20 40", "otb", [99]),
        ("typed.csv", "100,50,20,40\n101,50,20,40", None, [100, 101]),
    ],
)
def test_the_rule_for_four_bare_numbers(saved, name, content, format, lefts):
    assert [start.box.x for start in read_start_boxes(saved(content, name), format)] == lefts


def test_a_few_overlapping_bare_boxes_are_ambiguous(saved):
    with pytest.raises(fmda.InputError, match="add the header"):
        read_start_boxes(saved("100,50,20,40\n101,50,20,40"))


def test_each_identity_starts_at_its_first_present_row(saved):
    path = saved(
        "frame,id,x,y,w,h,state,label\n5,2,5,0,9,9,,van\n3,2,3,0,9,9,Tracked,van\n"
        "0,1,0,0,9,9,lost\n1,1,1,0,9,9\n4,,4,0,9,9\n4,,8,0,9,9"
    )
    assert [(start.frame, start.id, start.box.x, start.label) for start in read_start_boxes(path)] == [
        (1, 1, 1, None),
        (3, 2, 3, "van"),
        (4, None, 4, None),
        (4, None, 8, None),
    ]
    assert read_start_boxes(path, start=5) == [Start(5, 2, (5, 0, 9, 9), "van")]
    assert read_start_boxes(saved("H,W,Y,X\n4,3,2,1"), start=8) == [Start(8, None, (1, 2, 3, 4))]


@pytest.mark.parametrize(
    ("content", "message"), [("x,y,w,h\n", "no boxes"), ("1,-1,1,1,5,5,0.9\n2,-1,1,1,5,5,0.9", "detections")]
)
def test_files_that_start_nothing(saved, content, message):
    with pytest.raises(fmda.InputError, match=message):
        read_start_boxes(saved(content))


@pytest.mark.parametrize(
    ("scores", "expected"),
    [((0.2, 0, 0.9), (0.2, 0, 0.9)), ((-1, 3, 1), (0, 1, 0.5)), ((-1, -1, -1), (1, 1, 1))],
)
def test_detections_are_grouped_and_their_scores_mapped(saved, scores, expected):
    path = saved("4,-1,1,1,5,5,{}\n1,-1,2,2,5,5,{}\n4,-1,3,3,5,5,{}".format(*scores), "seq/det/det.txt")
    detections = read_detections(path.parents[1])
    assert list(detections) == [0, 3]
    assert detections[3].xywh.tolist() == [[0, 0, 5, 5], [2, 2, 5, 5]]
    assert_allclose([detections[3].scores[0], detections[0].scores[0], detections[3].scores[1]], expected)


def test_cvat_keyframes_endings_and_rotation(saved):
    boxes = cvat_box(0, 0), cvat_box(2, 4, 'occluded="1"'), cvat_box(3, 4, 'outside="1"')
    tracks = read_tracks(saved(cvat(*boxes, cvat_box(9, 0, 'rotation="90"'))))
    assert tracks.frames.tolist() == [0, 1, 2, 9]
    assert_allclose(tracks.boxes, [[0, 0, 10, 20], [2, 0, 10, 20], [4, 0, 10, 20], [-5, 5, 20, 10]])
    assert tracks.states.tolist() == ["tracked", "tracked", "occluded", "tracked"]
    assert tracks.labels == {4: "car"}


def test_cvat_for_images_gives_start_boxes(saved):
    box = cvat_box(0, 5, 'label="cell"')
    path = saved(f'<annotations><image id="3">{box}</image></annotations>')
    assert read_start_boxes(path) == [Start(3, None, (5, 0, 10, 20), "cell")]


def test_cvml_gives_centres_and_groups_are_skipped(saved):
    box = '<box xc="10" yc="20" w="4" h="8"/>'
    path = saved(
        f'<dataset><frame number="0"><objectlist><object id="0">{box}</object></objectlist>'
        f'<grouplist><group id="1">{box}</group></grouplist></frame></dataset>'
    )
    assert read_tracks(path).at(0) == fmda.Tracks([fmda.Track(0, (8, 16, 4, 8), 1, "tracked")])


def test_a_sequence_folder_finds_its_truth(saved, tmp_path):
    with pytest.raises(fmda.FileError, match="holds none"):
        read_tracks(tmp_path)
    saved(PATH, "groundtruth_rect.1.txt")
    assert len(read_tracks(tmp_path)) == 12
    saved(PATH, "groundtruth_rect.2.txt")
    with pytest.raises(fmda.FileError, match="name one"):
        read_tracks(tmp_path)


def test_records_of_text(saved):
    path = saved('Jobs\n\nOutput;Source \n# a;b\n"a;1.csv"; my clip.mp4\n\n#2.csv;2.mp4\n')
    assert read_records(path, ["source", "output"], ["boxes"]) == [
        (5, {"source": "my clip.mp4", "output": "a;1.csv", "boxes": ""}),
        (7, {"source": "2.mp4", "output": "#2.csv", "boxes": ""}),
    ]
    with pytest.raises(fmda.InputError, match="source, boxes"):
        read_records(path, ["source", "boxes"])


SAMPLES = [
    CSV,
    PATH,
    "1,1,1,1,5,5,1,1,1\n2,1,1,1,5,5,0,1,1\n",
    "1\n5,0,10,5,5,10,0,5\nm10,20,4,3,5,2\n",
    '{"frame":0,"id":7,"x":10,"y":2,"w":30,"h":40,"state":"lost","score":1}\n',
    cvat(cvat_box(0, 0), cvat_box(3, 0, 'score="1" rotation="5"')),
]
PIECES = [*'",;\t \n\0#m-.0{<é²', "", "nan", "inf", "1e308", "9" * 400]
EDITS = st.lists(st.tuples(st.integers(0, 200), st.integers(0, 4), st.sampled_from(PIECES)), max_size=3)


@pytest.mark.filterwarnings("error")
@settings(max_examples=600, derandomize=True, deadline=None)
@given(st.sampled_from(SAMPLES), EDITS, st.sampled_from([None] * 7 + list(FORMATS)))
def test_damage_gives_usable_boxes_or_one_clear_line(tmp_path_factory, content, edits, format):
    for place, length, piece in edits:
        place %= len(content)
        content = content[:place] + piece + content[place + length :]
    path = tmp_path_factory.getbasetemp() / "damaged.txt"
    path.write_text(content, encoding="utf-8")
    for read in (
        lambda: read_tracks(path, format).boxes,
        lambda: [start.box for start in read_start_boxes(path, format)],
        lambda: [box for found in read_detections(path, format).values() for box in found.xywh],
    ):
        try:
            assert all(np.isfinite(box).all() and min(box[2:]) > 0 for box in read())
        except fmda.InputError as error:
            assert "damaged.txt" in str(error) and "\n" not in str(error)


@needs_data
@pytest.mark.parametrize(
    ("file", "sequence", "pixels"),
    [
        ("cols1gt.xml", "crowd/CAVIAR-OneLeaveShop1cor", 0),
        ("otb-couple-tabs.txt", "single/Couple", 0),
        # MOTChallenge rounded these corners and did not shift them to its own origin.
        ("PETS2009-S2L1.xml", "crowd/PETS09-S2L1", 1.51),
        # This copy holds VOT's values under OTB's file name.
        ("vot-bicycle-groundtruth.txt", "single/vot-bicycle", 1),
    ],
)
def test_published_files_agree_across_formats(file, sequence, pixels):
    first, second = read_tracks(DATA / "formats" / file), read_tracks(DATA / sequence, truth=False)
    a, b = (np.lexsort((tracks.frames, tracks.ids)) for tracks in (first, second))
    assert_array_equal(first.frames[a], second.frames[b])
    assert np.ptp(first.ids[a] - second.ids[b]) == 0
    assert_allclose(first.boxes[a, :2], second.boxes[b, :2], atol=pixels)
    assert_allclose(first.boxes[a, 2:], second.boxes[b, 2:], atol=0.01)


@pytest.mark.parametrize("row", ["1,7,11,21,30,40,87", "1,7,11,21,30,40,87,", "20,7,49.5,21,30,40,0.5"])
def test_seven_values_that_are_no_broken_polygon_are_mot(saved, row):
    assert read_tracks(saved(row)).boxes[0, 1:].tolist() == [20, 30, 40]
