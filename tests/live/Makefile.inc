SERVER_TESTS = tests/live/test_access.py tests/live/test_claims.py tests/live/test_jobs.py \
	tests/live/test_messages.py tests/live/test_operations.py tests/live/test_recovery.py tests/live/test_threads.py
SERVER_TESTS += tests/live/test_commands.py tests/live/test_state_files.py
SERVER_TESTS += tests/live/test_clock.py tests/live/test_restarts.py
EXTRA_DIST += tests/support/clock.py tests/support/shift-clock.c
SERVER_TESTS += tests/live/test_user_maps.py
check_PROGRAMS += tests/live/stale-matches
tests_live_stale_matches_LDADD = $(CHECK_LDADD)
TESTS += $(SERVER_TESTS) tests/live/stale-matches
THREADED_TESTS += tests/live/test_threads.py
EXTRA_DIST += $(SERVER_TESTS) tests/live/state-1.sql
TESTS += tests/live/worker.py tests/live/test_isolation.py
EXTRA_DIST += tests/live/worker.py tests/live/test_isolation.py
