libconfig_a_SOURCES = \
	config/builtins.c config/builtins.h \
	config/conditionals.c \
	config/config-private.h \
	config/config.c config/config.h \
	config/expand.c \
	config/functions.c \
	config/htcondor-version.h \
	config/include.c \
	config/input.c \
	config/knobs.c config/knobs.h \
	config/load.c \
	config/macros-private.h \
	config/macros.c config/macros.h \
	config/range.c config/range.h \
	config/reader.c \
	config/suggest.c config/suggest.h \
	config/templates.c config/templates.h \
	config/unfollowed.c config/unfollowed.h \
	config/user-maps.c \
	config/knobs/all.def \
	config/knobs/files.def \
	config/knobs/htcondor.def \
	config/knobs/kerberos.def \
	config/knobs/negotiator.def \
	config/knobs/placement.def \
	config/knobs/pool.def \
	config/knobs/ssl.def \
	config/knobs/submit.def \
	config/knobs/worker.def

.PHONY: knobs-doc
knobs-doc: haggle$(EXEEXT)
	./haggle config --knobs >$(top_srcdir)/docs/knobs.md
