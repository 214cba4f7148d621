"""Names the packages of the system libraries that Qt needs on Linux. It imports no Qt, as it runs when Qt cannot."""

import ctypes
import sys

# Each library has its package on Debian or Ubuntu, and on Fedora.
_TO_IMPORT = {
    "libEGL.so.1": ("libegl1", "mesa-libEGL"),
    "libGL.so.1": ("libgl1", "mesa-libGL"),
    "libdbus-1.so.3": ("libdbus-1-3", "dbus-libs"),
    "libfontconfig.so.1": ("libfontconfig1", "fontconfig"),
    "libglib-2.0.so.0": ("libglib2.0-0", "glib2"),
    "libxkbcommon.so.0": ("libxkbcommon0", "libxkbcommon"),
}
_TO_SHOW = {
    "libX11-xcb.so.1": ("libx11-xcb1", "libX11-xcb"),
    "libxcb-cursor.so.0": ("libxcb-cursor0", "xcb-util-cursor"),
    "libxcb-icccm.so.4": ("libxcb-icccm4", "xcb-util-wm"),
    "libxcb-image.so.0": ("libxcb-image0", "xcb-util-image"),
    "libxcb-keysyms.so.1": ("libxcb-keysyms1", "xcb-util-keysyms"),
    "libxcb-randr.so.0": ("libxcb-randr0", "libxcb"),
    "libxcb-render-util.so.0": ("libxcb-render-util0", "xcb-util-renderutil"),
    "libxcb-shape.so.0": ("libxcb-shape0", "libxcb"),
    "libxcb-xfixes.so.0": ("libxcb-xfixes0", "libxcb"),
    "libxkbcommon-x11.so.0": ("libxkbcommon-x11-0", "libxkbcommon-x11"),
}


def _loads(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True


def advice(failure: str) -> str:
    """Returns what to tell someone for whom Qt failed to start."""
    missing = [packages for library, packages in (_TO_IMPORT | _TO_SHOW).items() if not _loads(library)]
    if sys.platform != "linux" or not missing:
        return f"Qt cannot start: {failure}"
    debian, fedora = (" ".join(dict.fromkeys(names)) for names in zip(*missing, strict=True))
    return (
        "Qt needs system libraries that this machine lacks. Install them with one of:\n"
        f"  sudo apt install {debian}\n  sudo dnf install {fedora}"
    )
