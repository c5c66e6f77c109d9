import multiprocessing
import threading
import wave
from fractions import Fraction

import av
import numpy as np
import pytest
from media import cut, encode, numbered, numbers_of

import fmda
from fmda.io.frames import open_clip, stream
from fmda.io.video_writer import VideoWriter

CODECS = {
    "a.mp4": "libx264",
    "a.mov": "libx264",
    "a.mkv": "libx264",
    "a.ts": "libx264",
    "a.h264": "libx264",
    "a.webm": "libvpx-vp9",
    "a.avi": "mpeg4",
    "b.avi": "libx264",
    "a.mpg": "mpeg1video",
    "a.flv": "flv",
    "a.wmv": "wmv2",
    "a.y4m": "rawvideo",
}


def read_until_error(path, threads=1):
    frames = []
    with pytest.raises(fmda.FileError) as caught:
        for frame in stream(open_clip(path), threads=threads):
            frames.append(frame.pixels)
    return frames, str(caught.value)


def times_of(path):
    return [frame.time for frame in stream(open_clip(path))]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", CODECS)
def test_every_container_gives_exact_frames_and_times(tmp_path, name):
    path = encode(tmp_path / name, numbered(30), CODECS[name])
    frames = list(fmda.read_frames(path))
    assert numbers_of(frames) == list(range(30))
    assert numbers_of(fmda.read_frames(path, 22, 25)) == [22, 23, 24]
    assert np.array_equal([frame.pixels for frame in stream(open_clip(path), threads=3)], frames)
    assert times_of(path) == ([None] * 30 if name == "a.h264" else pytest.approx(np.arange(30) / 25))


def test_a_stream_of_jpegs_is_not_taken_for_one_picture(tmp_path):
    path = encode(tmp_path / "a.mjpeg", numbered(5), "mjpeg", pixels="yuvj420p")
    assert numbers_of(fmda.read_frames(path)) == list(range(5))


def test_uneven_timestamps_are_kept_and_count_from_the_first(tmp_path):
    path = encode(tmp_path / "a.mkv", numbered(5), milliseconds=[500, 540, 580, 1500, 1520])
    assert times_of(path) == pytest.approx([0, 0.04, 0.08, 1.0, 1.02])


@pytest.mark.filterwarnings("ignore:.*damaged")
def test_time_keeps_rising_through_joined_recordings(tmp_path):
    path = encode(tmp_path / "a.ts", numbered(10))
    path.write_bytes(path.read_bytes() * 2)
    assert times_of(path) == pytest.approx(np.arange(20) / 25)


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
@pytest.mark.parametrize("mirrored", [False, True])
def test_rotation_and_mirroring_are_applied(tmp_path, degrees, mirrored):
    stored = np.zeros((48, 64, 3), np.uint8)
    stored[:16, :32] = (250, 40, 40)
    path = encode(
        tmp_path / "a.mp4", [stored] * 2, prepare=lambda s: s.set_display_rotation(degrees, hflip=mirrored)
    )
    upright = np.rot90(stored, degrees // 90)[:, :: -1 if mirrored else 1]
    for frame in fmda.read_frames(path):
        assert np.array_equal(frame[..., 0] > 128, upright[..., 0] > 128)


def test_padded_rows_come_contiguous_and_writable(tmp_path):
    frame = next(fmda.read_frames(encode(tmp_path / "a.mp4", numbered(2, width=854))))
    assert frame.shape == (48, 854, 3) and frame.flags.c_contiguous and frame.flags.writeable


@pytest.mark.parametrize(
    ("colorspace", "color_range", "transfer"), [(2, 0, 2), (1, 1, 1), (1, 2, 1), (9, 1, 16), (5, 1, 3)]
)
def test_colour_tags_are_honoured_as_pyav_does(tmp_path, colorspace, color_range, transfer):
    def tag(stream):
        codec = stream.codec_context
        codec.colorspace, codec.color_range, codec.color_trc = colorspace, color_range, transfer

    path = encode(tmp_path / "a.mp4", numbered(3), prepare=tag)
    with av.open(str(path)) as container:
        expected = [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
    assert np.array_equal(list(fmda.read_frames(path)), expected)


def test_drawing_on_a_frame_does_not_show_in_later_ones(tmp_path):
    # This codec stores RGB, and only what changes.
    still = numbered(1).repeat(4, axis=0)
    for frame in fmda.read_frames(encode(tmp_path / "a.mov", still, "qtrle", pixels="rgb24")):
        assert np.array_equal(frame, still[0])
        frame[:] = 0


@pytest.mark.parametrize(("pixels", "low"), [("gray16le", 7900), ("gray12le", 3000), ("gray10le", 500)])
def test_deep_grey_keeps_its_counts(tmp_path, pixels, low):
    frames = np.random.default_rng(0).integers(low, low + 400, (3, 20, 30), dtype=np.uint16)
    read = np.array(list(fmda.read_frames(encode(tmp_path / "a.mkv", frames, "ffv1", pixels=pixels))))
    assert read.dtype == np.uint16 and np.array_equal(read, frames)


@pytest.mark.filterwarnings("ignore:.*(damaged|jumps)")
@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("share", [0.5, 0.63, 0.9])
@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts", "a.avi", "a.flv"])
def test_a_truncated_file_gives_its_sound_frames_and_then_an_error(tmp_path, name, share, threads):
    muxer = {"movflags": "faststart"} if name == "a.mp4" else {}
    path = cut(encode(tmp_path / name, numbered(40), CODECS[name], **muxer), share)
    frames, message = read_until_error(path, threads)
    assert len(frames) > 8 and numbers_of(frames) == list(range(len(frames)))
    assert f"cut short after frame {len(frames) - 1}" in message


@pytest.mark.parametrize("threads", [1, 4])
@pytest.mark.parametrize("place", [15, -2, -1])
def test_damage_is_not_hidden_by_threads(tmp_path, place, threads):
    path = encode(tmp_path / "a.mp4", numbered(30))
    with av.open(str(path)) as container:
        position = [packet.pos for packet in container.demux() if packet.size][place]
    with path.open("r+b") as file:
        file.seek(position)
        file.write(b"\x7f" * 16)
    frames, message = read_until_error(path, threads)
    assert f"damaged after frame {len(frames) - 1}" in message
    assert numbers_of(frames) == list(range(len(frames)))


def test_frames_lost_from_a_broadcast_stream_are_reported(tmp_path):
    path = encode(tmp_path / "a.ts", numbered(40), "mpeg2video")
    content = path.read_bytes()
    third = len(content) // 188 // 3 * 188
    path.write_bytes(content[:third] + content[2 * third :])
    with pytest.warns(UserWarning, match="a.ts"):
        assert 10 < len(list(fmda.read_frames(path))) < 40


@pytest.mark.parametrize(
    ("name", "muxer"), [("a.mp4", {"movflags": "frag_keyframe+empty_moov"}), ("a.mkv", {"live": "1"})]
)
def test_open_lengths_and_trailers_are_not_truncation(tmp_path, name, muxer):
    assert len(list(fmda.read_frames(encode(tmp_path / name, numbered(9), **muxer)))) == 9
    path = encode(tmp_path / name, numbered(9))
    path.write_bytes(path.read_bytes() + b"a trailer from a phone")
    assert len(list(fmda.read_frames(path))) == 9


@pytest.mark.filterwarnings("ignore:.*damaged")
def test_a_change_of_size_is_refused(tmp_path):
    small, large = encode(tmp_path / "a.ts", numbered(5)), encode(tmp_path / "b.ts", numbered(5, 64, 96))
    small.write_bytes(small.read_bytes() + large.read_bytes())
    with pytest.raises(fmda.InputError, match="64×48 to 96×64 at frame 5"):
        list(fmda.read_frames(small))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("empty.mp4", ""),
        ("notes.txt", "some words\n" * 500),
        ("list.mp4", "ffconcat version 1.0\nfile real.ts\n"),
        ("list.png", "ffconcat version 1.0\nfile real.ts\n"),
        ("list.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{real}\n#EXT-X-ENDLIST\n"),
    ],
)
def test_text_and_playlists_are_not_video(tmp_path, name, content):
    real = encode(tmp_path / "real.ts", numbered(5))
    (tmp_path / name).write_text(content.format(real=real))
    with pytest.raises(fmda.FileError, match=f"{name} is not a video"):
        fmda.read_frames(tmp_path / name)


def test_missing_files_sound_and_bad_spans_are_refused_at_the_call(tmp_path):
    with wave.open(str(tmp_path / "a.wav"), "w") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(8000))
    for name in ("a.wav", "missing.mp4"):
        with pytest.raises(fmda.FileError, match=name):
            fmda.read_frames(tmp_path / name)
    for span in [(-1, None), (5, 2), (1.5, None)]:
        with pytest.raises(fmda.InputError, match="frame number"):
            fmda.read_frames(tmp_path, *span)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["cam:1.mp4", "f%d.mp4", "straße 1.MP4", "a.m4v", "a.MOV", "a.mkv"])
def test_any_name_and_ending_is_written_without_a_warning(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    with VideoWriter(name) as writer:
        for frame in numbered(3):
            writer.write(frame)
    assert numbers_of(fmda.read_frames(name)) == [0, 1, 2]


def count_frames(path):
    return len(list(fmda.read_frames(path)))


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_a_forked_child_reads_after_its_parent(tmp_path):
    path = encode(tmp_path / "a.mp4", numbered(6))
    assert len(list(stream(open_clip(path), threads=2))) == 6
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(count_frames, [path]).get(30) == 6


def test_closing_a_reader_ends_its_thread(tmp_path):
    frames = stream(open_clip(encode(tmp_path / "a.mp4", numbered(30))), threads=2)
    next(frames)
    assert "fmda-prefetch" in [thread.name for thread in threading.enumerate()]
    frames.close()
    assert "fmda-prefetch" not in [thread.name for thread in threading.enumerate()]


@pytest.mark.parametrize(("height", "width"), [(48, 64), (47, 63), (1, 1), (720, 1281)])
def test_the_writer_keeps_colour_timing_and_aspect_at_any_size(tmp_path, height, width):
    path, times = tmp_path / "a.mp4", [7.0, 7.04, 7.5, 7.51]
    with VideoWriter(path, 25, pixel_aspect=Fraction(4, 3)) as writer:
        for time in times:
            writer.write(np.full((height, width, 3), (200, 40, 90), np.uint8), time)
    assert times_of(path) == pytest.approx(np.subtract(times, 7))
    assert open_clip(path).pixel_aspect == Fraction(4, 3)
    frame = next(fmda.read_frames(path))
    assert frame.shape == (height + height % 2, width + width % 2, 3)
    assert frame[0, 0] == pytest.approx((200, 40, 90), abs=4)
    with av.open(str(path)) as container:
        decoder = container.streams.video[0].codec_context
        assert (decoder.name, decoder.pix_fmt, decoder.colorspace) == ("h264", "yuv420p", 1)
    assert path.read_bytes().index(b"moov") < path.read_bytes().index(b"mdat")


def test_the_writer_falls_back_to_mpeg4(tmp_path, monkeypatch):
    monkeypatch.setattr(av, "codecs_available", {"mpeg4"})
    with VideoWriter(tmp_path / "a.mp4", 7) as writer:
        for frame in numbered(4):
            writer.write(frame)
    assert numbers_of(fmda.read_frames(tmp_path / "a.mp4")) == [0, 1, 2, 3]
    assert times_of(tmp_path / "a.mp4") == pytest.approx(np.arange(4) / 7, abs=1e-4)


def test_a_sequence_folder_may_keep_its_frames_as_a_video(tmp_path):
    encode(tmp_path / "video.mp4", numbered(5))
    assert numbers_of(fmda.read_frames(tmp_path)) == list(range(5))
