check_LIBRARIES += tests/classad/libcases.a
tests_classad_libcases_a_SOURCES = tests/classad/cases.c tests/classad/cases.h \
	tests/classad/properties.c tests/classad/properties.h
CLASSAD_TEST_LDADD = tests/classad/libcases.a tests/support/libsupport.a libclassad.la $(CHECK_LIBS)

CLASSAD_TESTS = tests/classad/conformance tests/classad/interfaces tests/classad/library \
	tests/classad/limits
check_PROGRAMS += $(CLASSAD_TESTS)
TESTS += $(CLASSAD_TESTS) tests/classad/eval_command.py tests/classad/installed.py
THREADED_TESTS += tests/classad/library
AM_TESTS_ENVIRONMENT += export HAGGLE_CC='$(CC) $(CFLAGS) $(TSAN_CFLAGS) $(LDFLAGS)';

tests_classad_conformance_LDADD = $(CLASSAD_TEST_LDADD)
tests_classad_interfaces_LDADD = $(CLASSAD_TEST_LDADD)
tests_classad_library_LDADD = tests/support/libsupport.a libhaggle-classad.la $(CHECK_LIBS)
tests_classad_limits_LDADD = $(CLASSAD_TEST_LDADD)

EXTRA_DIST += tests/classad/differences.jsonl tests/classad/language.jsonl tests/classad/random.jsonl \
	tests/classad/unrecorded.jsonl tests/classad/eval_command.py tests/classad/installed.py
