import os
import re
import shutil
import subprocess
import sys
import time

import pytest
from media import street, wait_for

import fmda

pytest.importorskip("matplotlib")

PICK = [sys.executable, "-m", "fmda", "track", "street.mp4", "--pick", "--stop", "2", "-o", "a.csv"]
SCREENLESS = {k: v for k, v in os.environ.items() if k not in ("DISPLAY", "WAYLAND_DISPLAY", "MPLBACKEND")}


@pytest.fixture
def screen():
    """The environment of a new, virtual screen."""
    pytest.importorskip("tkinter")
    if not (shutil.which("Xvfb") and shutil.which("xdotool")):
        pytest.skip("needs Xvfb and xdotool")
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "1280x900x24", "-nolisten", "tcp", "-noreset"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        yield SCREENLESS | {"DISPLAY": f":{server.stdout.readline().strip()}", "MPLBACKEND": "tkagg"}
        server.terminate()


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a screen")
def test_without_a_screen_it_says_what_to_do(tmp_path):
    street(tmp_path / "street.mp4")
    done = subprocess.run(PICK, cwd=tmp_path, env=SCREENLESS, capture_output=True, text=True)
    assert done.returncode == 2 and "--box X,Y,W,H" in done.stderr and "Traceback" not in done.stderr


def test_boxes_dragged_in_a_real_window_are_tracked_and_printed(tmp_path, screen):
    def xdotool(*words):
        command = ["xdotool", *map(str, words)]
        return subprocess.run(command, env=screen, capture_output=True, text=True).stdout

    def drag(*corners):
        # The 160×120 frame is centred, and fills 92% of the height above a margin of 2%.
        width = int(re.search(r"(\d+)x", xdotool("getwindowgeometry", window))[1])
        height = width * 7 / 11  # without the toolbar
        scale = 0.92 * height / 120
        for (x, y), action in zip(corners, ("mousedown", "mouseup"), strict=True):
            at = round(width / 2 + (x - 80) * scale), round(0.06 * height + y * scale)
            xdotool("mousemove", "--window", window, *at, "sleep", 0.1, action, 1, "sleep", 0.1)

    street(tmp_path / "street.mp4")
    with subprocess.Popen(PICK, cwd=tmp_path, env=screen, stderr=subprocess.PIPE, text=True) as process:
        try:
            window = wait_for(lambda: xdotool("search", "--onlyvisible", "--name", "fmda: pick")).strip()
            time.sleep(1)
            xdotool("windowfocus", window)
            drag((10, 40), (26, 76))
            drag((70, 10), (90, 30))
            xdotool("key", "BackSpace")
            drag((140, 80), (120, 44))
            xdotool("key", "Return")
            message = process.communicate(timeout=240)[1]
        finally:
            process.kill()
    assert re.findall(r"--box (\S+)", message) == ["10,40,16,36", "120,44,20,36"]
    assert fmda.read_tracks(tmp_path / "a.csv").boxes[:2].tolist() == [[10, 40, 16, 36], [120, 44, 20, 36]]
