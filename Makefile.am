# Each folder's Makefile.inc appends to the lists that start here.

ACLOCAL_AMFLAGS = -I build-aux/m4

AM_CPPFLAGS = -I$(top_srcdir) -I$(top_builddir) -D_GNU_SOURCE \
	-DGLIB_VERSION_MIN_REQUIRED=GLIB_VERSION_2_74 -DGLIB_VERSION_MAX_ALLOWED=GLIB_VERSION_2_74 \
	$(CLASSAD_CFLAGS) $(PROGRAM_CFLAGS) $(CHECK_CFLAGS)
# Without contraction, vector loops and the scalar evaluator round alike on every CPU.
# The indexes view records as words, and GCC 12 miscompiles the group rounds under strict aliasing.
LANGUAGE_CFLAGS = -std=gnu11 -Wall -Wextra -ffp-contract=off -fno-strict-aliasing
AM_CFLAGS = $(LANGUAGE_CFLAGS) $(WERROR) $(LTO_CFLAGS) $(TSAN_CFLAGS)
AM_LDFLAGS = $(NO_LTO_LDFLAGS)
ARFLAGS = cr

BUILT_SOURCES =
CLEANFILES =
EXTRA_DIST = bootstrap CHANGELOG.md LICENSE README.md debian docs examples
TESTS =
# Those of TESTS that also run under ThreadSanitizer.
THREADED_TESTS =
check_PROGRAMS =

# The language alone.
noinst_LTLIBRARIES = libclassad.la
libclassad_la_SOURCES =
nodist_libclassad_la_SOURCES =
libclassad_la_CFLAGS = $(AM_CFLAGS) -fvisibility=hidden
libclassad_la_LIBADD = $(CLASSAD_LIBS)

# Everything else but main(), so that tests can link it.
noinst_LIBRARIES = libhaggle.a
libhaggle_a_SOURCES =
nodist_libhaggle_a_SOURCES =

bin_PROGRAMS = haggle
haggle_SOURCES = tools/main.c
# Overrides AM_LDFLAGS: the program alone is worth the time that link-time optimisation takes.
haggle_LDFLAGS = -Wl,-O1,--as-needed
LDADD = libhaggle.a libclassad.la $(PROGRAM_LIBS)

include classad/Makefile.inc
include classad/formats/Makefile.inc
include classad/library/Makefile.inc
include config/Makefile.inc
include config/submit/Makefile.inc
include negotiator/Makefile.inc
include negotiator/pool/Makefile.inc
include negotiator/share/Makefile.inc
include negotiator/match/Makefile.inc
include negotiator/index/Makefile.inc
include negotiator/rules/Makefile.inc
include negotiator/explain/Makefile.inc
include collector/Makefile.inc
include collector/cedar/Makefile.inc
include tools/Makefile.inc
include tools/output/Makefile.inc
include tools/audit/Makefile.inc
include tools/listing/Makefile.inc
include tools/negotiate/Makefile.inc
include tools/serve/Makefile.inc
include tools/submit/Makefile.inc
include tools/queue/Makefile.inc
include tools/admin/Makefile.inc
include tools/worker/Makefile.inc
include tools/reports/Makefile.inc
include tools/simulate/Makefile.inc
include tools/htcondor/Makefile.inc
include tools/manual/Makefile.inc
include tests/Makefile.inc
include .ci/Makefile.inc
