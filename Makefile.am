# Each top folder's Makefile.inc appends to the lists that start here.

ACLOCAL_AMFLAGS = -I build-aux/m4

AM_CPPFLAGS = -I$(top_srcdir) -I$(top_builddir) -D_GNU_SOURCE \
	-DGLIB_VERSION_MIN_REQUIRED=GLIB_VERSION_2_74 -DGLIB_VERSION_MAX_ALLOWED=GLIB_VERSION_2_74 \
	$(CLASSAD_CFLAGS) $(PROGRAM_CFLAGS) $(CHECK_CFLAGS) $(INVARIANT_CPPFLAGS)
# Without contraction, vector loops and the scalar evaluator round alike on every CPU.
# The index reads structs as words. And under strict aliasing, GCC 12.2's loop store motion can miscompile
# a correct loop that adds to both a[i].x and a[0].x: it keeps one in a register across a store to the other.
LANGUAGE_CFLAGS = -std=gnu11 -Wall -Wextra -ffp-contract=off -fno-strict-aliasing
AM_CFLAGS = $(LANGUAGE_CFLAGS) $(WERROR) $(LTO_CFLAGS) $(TSAN_CFLAGS)
AM_LDFLAGS = $(NO_LTO_LDFLAGS)
ARFLAGS = cr

BUILT_SOURCES =
CLEANFILES =
EXTRA_DIST = bootstrap CHANGELOG.md LICENSE README.md debian docs examples

# One library for each top folder, from the highest layer down, so that the linker too refuses a call upwards.
noinst_LIBRARIES = libtools.a libserver.a libworker.a libsimulator.a libhtcondor.a libnegotiator.a libsubmit.a \
	libcollector.a libconfig.a
noinst_LTLIBRARIES = libclassad.la
LDADD = $(noinst_LIBRARIES) libclassad.la $(PROGRAM_LIBS)

bin_PROGRAMS = haggle
haggle_SOURCES = tools/main.c
# Overrides AM_LDFLAGS: the program alone is worth the time that link-time optimisation takes.
haggle_LDFLAGS = -Wl,-O1,--as-needed

include classad/Makefile.inc
include config/Makefile.inc
include submit/Makefile.inc
include negotiator/Makefile.inc
include collector/Makefile.inc
include server/Makefile.inc
include worker/Makefile.inc
include simulator/Makefile.inc
include htcondor/Makefile.inc
include tools/Makefile.inc
include tests/Makefile.inc
include .ci/Makefile.inc
