import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from media import cut, encode, numbered, numbers_of
from PIL import Image

import fmda
from fmda.io.frames import open_clip, stream


def save_all(folder, names):
    folder.mkdir(parents=True, exist_ok=True)
    for name, frame in zip(names, numbered(len(names)), strict=True):
        Image.fromarray(frame).save(folder / name)
    return folder


@settings(max_examples=10, derandomize=True, deadline=None, database=None)
@given(st.sets(st.integers(0, 2000), min_size=1, max_size=6), st.sampled_from(["{}.jpg", "cam2_{:03}.PNG"]))
def test_images_come_in_order_of_their_numbers(tmp_path_factory, numbers, pattern):
    folder = save_all(tmp_path_factory.mktemp("frames"), [pattern.format(n) for n in sorted(numbers)])
    assert numbers_of(fmda.read_frames(folder)) == list(range(len(numbers)))
    assert numbers_of(fmda.read_frames(folder, 1, 3)) == list(range(len(numbers)))[1:3]


def test_stray_files_are_skipped(tmp_path):
    save_all(tmp_path, ["1.jpg", "2.png", "10.JPG", "cover.jpg"])
    for name in ("._1.jpg", ".DS_Store", "Thumbs.db", "groundtruth.txt"):
        (tmp_path / name).write_text("not a picture")
    (tmp_path / "3.jpg").mkdir()
    assert numbers_of(fmda.read_frames(tmp_path)) == [0, 1, 2]


def test_two_series_in_one_folder_are_refused(tmp_path):
    save_all(tmp_path, ["1.jpg", "1_mask.png", "2.jpg", "2_mask.png"])
    with pytest.raises(fmda.InputError, match=r"1\.jpg and 1_mask\.png"):
        fmda.read_frames(tmp_path)


@pytest.mark.parametrize("inner", ["img1", "img", "color"])
def test_benchmark_folders_are_found(tmp_path, inner):
    save_all(tmp_path / inner, ["0300.jpg", "0301.jpg"])
    save_all(tmp_path, ["preview.jpg"])
    assert [frame.time for frame in stream(open_clip(tmp_path))] == [None, None]


@pytest.mark.parametrize(
    "text", ["[Sequence]\nimDir=shots\nframeRate=12.5\n", "\ufeffIMDIR = shots\r\n\r\nframerate: 12,5 ; fps"]
)
def test_seqinfo_gives_the_folder_and_the_times(tmp_path, text):
    save_all(tmp_path / "shots", ["1.jpg", "2.jpg"])
    (tmp_path / "seqinfo.ini").write_text(text, encoding="utf-8")
    assert [frame.time for frame in stream(open_clip(tmp_path))] == [0, 0.08]


def test_seqinfo_cannot_lead_out_of_its_folder_and_its_errors_name_the_line(tmp_path):
    save_all(tmp_path / "other", ["1.jpg"])
    sequence = save_all(tmp_path / "sequence", [])
    (sequence / "seqinfo.ini").write_text("[Sequence]\nimDir=../other\nframeRate=fast\n")
    with pytest.raises(fmda.FileError, match="holds no images"):
        fmda.read_frames(sequence)
    save_all(sequence / "img1", ["1.jpg"])
    with pytest.raises(fmda.InputError, match=r"seqinfo.ini, line 3.*'fast'"):
        fmda.read_frames(sequence)


@pytest.mark.parametrize(("mode", "suffix"), [("RGB", "jpg"), ("L", "jpg"), ("P", "png"), ("RGB", "tif")])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_is_applied(tmp_path, mode, suffix, orientation):
    stored = np.zeros((32, 48), np.uint8)
    stored[:8, :16] = 255
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(stored).convert(mode).save(tmp_path / f"1.{suffix}", exif=exif)
    turned = stored.T if orientation > 4 else stored
    upright = np.flip(turned, [(), (1,), (0, 1), (0,)][(orientation - 1) % 4])
    for source in (tmp_path, tmp_path / f"1.{suffix}"):
        (frame,) = fmda.read_frames(source)
        assert np.array_equal(frame[..., 0] > 128, upright > 128)


@pytest.mark.parametrize("mode", ["RGBA", "CMYK", "P", "LA", "1"])
def test_every_colour_mode_becomes_rgb(tmp_path, mode):
    colour = (255, 255, 255) if mode in ("LA", "1") else (204, 51, 102)
    Image.new("RGB", (8, 6), colour).convert(mode).save(tmp_path / "1.tif")
    (frame,) = fmda.read_frames(tmp_path)
    assert frame.shape == (6, 8, 3) and tuple(frame[0, 0]) == colour and frame.flags.writeable


@pytest.mark.parametrize(("name", "dtype"), [("1.png", "<u2"), ("1.tif", ">u2"), ("1.tif", "<f4")])
def test_deep_grey_keeps_its_values(tmp_path, name, dtype):
    counts = np.arange(7900, 8300).reshape(20, 20).astype(dtype)
    Image.fromarray(counts).save(tmp_path / name)
    (frame,) = fmda.read_frames(tmp_path)
    assert np.array_equal(frame, counts) and frame.dtype.isnative


@pytest.mark.parametrize(
    ("name", "codec", "pixels"), [("1.png", "png", "rgb48be"), ("1.tif", "tiff", "rgb48le")]
)
def test_deep_colour_keeps_its_values(tmp_path, name, codec, pixels):
    counts = np.arange(3000, 4200, dtype=np.uint16).reshape(1, 20, 20, 3)
    encode(tmp_path / name, counts, codec, pixels=pixels, update="1")
    assert np.array_equal(list(fmda.read_frames(tmp_path)), counts)


@pytest.mark.parametrize("suffix", ["gif", "tif", "png", "webp"])
def test_pages_are_frames_with_their_own_durations(tmp_path, suffix):
    first, *rest = (Image.fromarray(frame) for frame in numbered(4)[:, :16])
    path = tmp_path / f"a.{suffix}"
    first.save(path, save_all=True, append_images=rest, duration=[40, 200, 50, 40], lossless=True)
    frames = list(stream(open_clip(path), 1))
    assert numbers_of(frame.pixels for frame in frames) == [1, 2, 3]
    assert [frame.time for frame in frames] == ([None] * 3 if suffix == "tif" else [0.04, 0.24, 0.29])
    with pytest.raises(fmda.InputError, match="holds several frames"):
        list(fmda.read_frames(tmp_path))


@pytest.mark.filterwarnings("ignore:.*(EXIF|Truncated)")
@pytest.mark.parametrize("suffix", ["gif", "tif"])
def test_a_truncated_animation_is_an_error(tmp_path, suffix):
    first, *rest = (Image.fromarray(frame) for frame in numbered(6))
    first.save(tmp_path / f"a.{suffix}", save_all=True, append_images=rest)
    frames = fmda.read_frames(cut(tmp_path / f"a.{suffix}"))
    assert numbers_of([next(frames), next(frames)]) == [0, 1]
    with pytest.raises(fmda.FileError, match=f"a.{suffix}"):
        list(frames)


def test_a_broken_or_misfit_image_is_named(tmp_path):
    cut(save_all(tmp_path, ["1.jpg", "2.jpg"]) / "2.jpg")
    with pytest.raises(fmda.FileError, match=r"2\.jpg"):
        list(fmda.read_frames(tmp_path))
    Image.new("RGB", (5, 5)).save(tmp_path / "2.jpg")
    with pytest.raises(fmda.InputError, match="64×48 to 5×5 at frame 1"):
        list(fmda.read_frames(tmp_path))
    Image.new("1", (20000, 1)).save(tmp_path / "3.png")
    with pytest.raises(fmda.InputError, match="limit"):
        list(fmda.read_frames(tmp_path, 2))
