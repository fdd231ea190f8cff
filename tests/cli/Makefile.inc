TESTS += tests/cli/commands.py tests/cli/docs.py
EXTRA_DIST += tests/cli/commands.py tests/cli/docs.py
