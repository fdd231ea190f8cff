"""A wall clock that a test can set, for the processes that it starts."""

import subprocess

from harness import SOURCE

YEAR = 365 * 86400


class Clock:
    def __init__(self, folder):
        self.file = folder / "shift"
        library = folder / "shift-clock.so"
        subprocess.run(["cc", "-shared", "-fPIC", "-o", library, SOURCE / "tests/support/shift-clock.c"], check=True)
        self.library = library

    def applied_to(self, environment):
        sanitizer = environment.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"
        return environment | {"LD_PRELOAD": str(self.library), "CLOCK_SHIFT_FILE": str(self.file),
                              "ASAN_OPTIONS": sanitizer}

    def set(self, seconds_ahead):
        draft = self.file.with_suffix(".new")
        draft.write_text(str(seconds_ahead))
        draft.rename(self.file)
