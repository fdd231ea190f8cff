AC_PREREQ([2.69])
AC_INIT([Haggle], [0.1.0], [], [haggle])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([build-aux/m4])
AC_CONFIG_SRCDIR([tools/main.c])
AC_CONFIG_HEADERS([build-config.h])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

: "${CFLAGS=-O2 -g}"
: "${AR_FLAGS=cr}"
AC_PROG_CC
AC_USE_SYSTEM_EXTENSIONS
AM_PROG_AR
LT_INIT([disable-static])
AC_SEARCH_LIBS([pow], [m])

AC_DEFUN([HAGGLE_NEED_PROGRAM], [
    AC_PATH_PROG([$1], [$2])
    AS_IF([test -z "$$1"], [AC_MSG_ERROR([$2 is missing; ./bootstrap installs it])])
])
HAGGLE_NEED_PROGRAM([BISON], [bison])
HAGGLE_NEED_PROGRAM([FLEX], [flex])
HAGGLE_NEED_PROGRAM([PROTOC_C], [protoc-c])
HAGGLE_NEED_PROGRAM([PYTHON], [python3])

dnl What the ClassAd library needs.
PKG_CHECK_MODULES([CLASSAD], [glib-2.0 >= 2.74 libpcre2-8 yajl expat])

dnl What the program needs besides.
PKG_CHECK_MODULES([PROGRAM], [gio-2.0 gio-unix-2.0 libprotobuf-c sqlite3 hwloc libssl libcrypto krb5 munge libevent_core libevent_extra])

PKG_CHECK_MODULES([CHECK], [check])
AC_CHECK_HEADER([xxhash.h], [], [AC_MSG_ERROR([xxhash.h is missing; ./bootstrap installs it])])

dnl The solver Clp is not linked, but loaded when NEGOTIATOR_OPTIMIZE_BATCH asks for it.
AC_CHECK_HEADER([coin/Clp_C_Interface.h], [], [AC_MSG_ERROR([Clp's headers are missing; ./bootstrap installs them])])
AC_SEARCH_LIBS([dlopen], [dl])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat compiler warnings as errors])])
AS_IF([test "$enable_werror" = yes], [AC_SUBST([WERROR], [-Werror])])

AC_ARG_ENABLE([invariants], [AS_HELP_STRING([--enable-invariants], [assert costly invariants, for tests])])
AS_IF([test "$enable_invariants" = yes], [AC_SUBST([INVARIANT_CPPFLAGS], [-DCHECK_INVARIANTS])])

AC_ARG_ENABLE([lto], [AS_HELP_STRING([--enable-lto], [optimise the program across files, with GCC])])
AS_IF([test "$enable_lto" = yes && ! $CC --version | grep -q clang], [
    AC_SUBST([LTO_CFLAGS], ["-flto=auto -ffat-lto-objects"])
    AC_SUBST([NO_LTO_LDFLAGS], [-Wc,-fno-lto])
])

AC_ARG_ENABLE([tsan], [AS_HELP_STRING([--enable-tsan], [build with ThreadSanitizer, for make check-threads])])
AS_IF([test "$enable_tsan" = yes], [AC_SUBST([TSAN_CFLAGS], [-fsanitize=thread])])

AC_CONFIG_FILES([Makefile classad/library/haggle-classad.pc])
AC_OUTPUT
