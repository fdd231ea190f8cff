# Only library.c is compiled with visible symbols. It leaves a destructor with each thread that evaluates, so
# it is never unloaded.
lib_LTLIBRARIES = libhaggle-classad.la
libhaggle_classad_la_SOURCES = classad/library/library.c
libhaggle_classad_la_LIBADD = libclassad.la
libhaggle_classad_la_LDFLAGS = $(AM_LDFLAGS) -version-info 0:0:0 -Wl,-z,nodelete
include_HEADERS = classad/library/haggle-classad.h

pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = classad/library/haggle-classad.pc

EXTRA_DIST += classad/library/example.c
# The example includes the header as an installed one.
classad/library/example.c.tidy: AM_CPPFLAGS += -I$(top_srcdir)/classad/library
