"""These tests drive a real napari, on a display of their own. They are skipped without it, except in .ci/run."""

import os
import shutil
import subprocess
import time
from importlib.util import find_spec

import pytest


@pytest.fixture(scope="session")
def display():
    if not (find_spec("napari") and shutil.which("Xvfb")):
        (pytest.fail if os.environ.get("IMGCLUST_TEST_NAPARI") else pytest.skip)("needs the napari extra and Xvfb")
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "1400x900x24", "-nolisten", "tcp", "-terminate"]
    # Qt ends the process if its display goes first, so Xvfb is left to end by itself, with its last client.
    server = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
    os.environ.update(DISPLAY=f":{server.stdout.readline().strip()}", QT_QPA_PLATFORM="xcb")
    return server


@pytest.fixture(scope="session")
def window(display, tmp_path_factory):
    os.environ["NAPARI_CONFIG"] = str(tmp_path_factory.mktemp("napari") / "settings.yaml")
    import napari

    viewer = napari.Viewer()
    yield viewer
    viewer.close()


@pytest.fixture
def viewer(window):
    yield window
    window.layers.clear()


@pytest.fixture
def widget(viewer):
    dock, widget = viewer.window.add_plugin_dock_widget("imgclust")
    yield widget
    wait_for(widget)
    viewer.window.remove_dock_widget(dock)


def wait_for(widget):
    from qtpy.QtWidgets import QApplication

    QApplication.processEvents()
    while widget.busy:
        time.sleep(0.01)
        QApplication.processEvents()
