# Each folder's Makefile.inc appends to the lists that start here.

ACLOCAL_AMFLAGS = -I build-aux/m4

AM_CPPFLAGS = -I$(top_srcdir) -I$(top_builddir) -D_GNU_SOURCE \
	-DGLIB_VERSION_MIN_REQUIRED=GLIB_VERSION_2_74 -DGLIB_VERSION_MAX_ALLOWED=GLIB_VERSION_2_74 \
	$(CLASSAD_CFLAGS) $(PROGRAM_CFLAGS) $(CHECK_CFLAGS)
# Without contraction, vector loops and the scalar evaluator round alike on every CPU.
AM_CFLAGS = -std=gnu11 -Wall -Wextra $(WERROR) -ffp-contract=off

BUILT_SOURCES =
CLEANFILES =
EXTRA_DIST =
TESTS =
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
LDADD = libhaggle.a libclassad.la $(PROGRAM_LIBS)

include classad/Makefile.inc
include classad/formats/Makefile.inc
include config/Makefile.inc
include negotiator/Makefile.inc
include negotiator/share/Makefile.inc
include negotiator/match/Makefile.inc
include negotiator/rules/Makefile.inc
include collector/Makefile.inc
include collector/cedar/Makefile.inc
include tools/Makefile.inc
include tools/output/Makefile.inc
include tools/serve/Makefile.inc
include tools/worker/Makefile.inc
include tools/reports/Makefile.inc
include tools/simulate/Makefile.inc
include tools/htcondor/Makefile.inc
include tests/Makefile.inc
