libclassad_la_SOURCES = \
	classad/ad-builder.c \
	classad/ad.c classad/ad.h \
	classad/arena.c classad/arena.h \
	classad/arg-list.c classad/arg-list.h \
	classad/builtin-calls.h \
	classad/eval.c classad/eval.h \
	classad/evaluator.h \
	classad/expr.c classad/expr.h \
	classad/interpret.c \
	classad/invariant.h \
	classad/job-status.h \
	classad/layout.c classad/layout.h \
	classad/limits.h \
	classad/literal.h \
	classad/lookup.c \
	classad/name.c classad/name.h \
	classad/operators.c \
	classad/parse.c classad/parse.h \
	classad/print.c \
	classad/quantity.h \
	classad/random.h \
	classad/signals.c classad/signals.h \
	classad/times.c classad/times.h \
	classad/user-map.h \
	classad/value.h \
	classad/builtins/builtins.h \
	classad/builtins/calendar.c \
	classad/builtins/call.c \
	classad/builtins/command-lines.c \
	classad/builtins/lists.c \
	classad/builtins/numbers.c \
	classad/builtins/patterns.c \
	classad/builtins/reflection.c \
	classad/builtins/regex.c classad/builtins/regex.h \
	classad/builtins/string-lists.c \
	classad/builtins/strings.c \
	classad/builtins/table.c \
	classad/builtins/users.c \
	classad/formats/accountant-log.c \
	classad/formats/ad-cache.c classad/formats/ad-cache.h \
	classad/formats/arguments.c classad/formats/arguments.h \
	classad/formats/assembler.c classad/formats/assembler.h \
	classad/formats/attribute-text.c classad/formats/attribute-text.h \
	classad/formats/bracketed.c \
	classad/formats/dialect.h \
	classad/formats/enclosed.c \
	classad/formats/json-reader.c \
	classad/formats/long.c \
	classad/formats/pattern.c classad/formats/pattern.h \
	classad/formats/previous-ad.c classad/formats/previous-ad.h \
	classad/formats/reader.c classad/formats/reader.h \
	classad/formats/scan.c \
	classad/formats/segments.c \
	classad/formats/stream.c classad/formats/stream.h \
	classad/formats/swf.c \
	classad/formats/text-kind.c classad/formats/text-kind.h \
	classad/formats/value-builder.c classad/formats/value-builder.h \
	classad/formats/writer.c classad/formats/writer.h \
	classad/formats/xml-reader.c
libclassad_la_CFLAGS = $(AM_CFLAGS) -fvisibility=hidden
libclassad_la_LIBADD = $(CLASSAD_LIBS)

CLASSAD_GENERATED = classad/lexer.c classad/parser.c classad/parser.h
nodist_libclassad_la_SOURCES = $(CLASSAD_GENERATED)
BUILT_SOURCES += $(CLASSAD_GENERATED)
CLEANFILES += $(CLASSAD_GENERATED)
EXTRA_DIST += classad/lexer.l classad/parser.y

# A pattern rule makes both of its targets in one run, even under make -j.
classad/pars%r.c classad/pars%r.h: classad/pars%r.y
	$(AM_V_GEN)$(MKDIR_P) classad && $(BISON) -Wall --header=classad/parser.h -o classad/parser.c $<

classad/lexer.c: classad/lexer.l classad/parser.h
	$(AM_V_GEN)$(FLEX) -o $@ $<

include classad/library/Makefile.inc
