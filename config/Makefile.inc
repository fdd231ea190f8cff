libhaggle_a_SOURCES += \
	config/builtins.c config/builtins.h \
	config/conditionals.c \
	config/config.c config/config.h config/config-private.h \
	config/expand.c \
	config/functions.c \
	config/include.c \
	config/input.c \
	config/knobs.c config/knobs.h \
	config/load.c \
	config/macros.c config/macros.h config/macros-private.h \
	config/reader.c \
	config/templates.c config/templates.h \
	config/unfollowed.c config/unfollowed.h \
	config/user-maps.c
EXTRA_DIST += config/knobs

.PHONY: knobs-doc
knobs-doc: haggle$(EXEEXT)
	./haggle config --knobs >$(top_srcdir)/docs/knobs.md

libhaggle_a_SOURCES += config/suggest.c config/suggest.h

libhaggle_a_SOURCES += config/job-status.h config/range.c config/range.h

.PHONY: attributes-doc
attributes-doc: haggle$(EXEEXT)
	./haggle config --attribute-types >$(top_srcdir)/docs/attributes.md
