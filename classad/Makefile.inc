libclassad_la_SOURCES += classad/ad.c classad/ad.h classad/ad-builder.c classad/layout.c classad/layout.h

libclassad_la_SOURCES += \
	classad/arena.c classad/arena.h classad/eval.c classad/eval.h classad/evaluator.h \
	classad/expr.c classad/expr.h classad/interpret.c classad/limits.h classad/lookup.c \
	classad/name.c classad/name.h classad/operators.c classad/parse.c classad/parse.h classad/print.c \
	classad/times.c classad/times.h classad/typed.c classad/typed.h \
	classad/literal.h classad/user-map.h classad/value.h classad/words.c classad/words.h \
	classad/builtins/builtins.h classad/builtins/calendar.c classad/builtins/call.c \
	classad/builtins/command-lines.c classad/builtins/lists.c classad/builtins/numbers.c \
	classad/builtins/patterns.c classad/builtins/reflection.c classad/builtins/regex.c \
	classad/builtins/regex.h classad/builtins/string-lists.c classad/builtins/strings.c \
	classad/builtins/table.c classad/builtins/users.c

CLASSAD_GENERATED = classad/lexer.c classad/parser.c classad/parser.h
nodist_libclassad_la_SOURCES += $(CLASSAD_GENERATED)
BUILT_SOURCES += $(CLASSAD_GENERATED)
CLEANFILES += $(CLASSAD_GENERATED)
EXTRA_DIST += classad/lexer.l classad/parser.y

# A pattern rule makes both of its targets in one run, even under make -j.
classad/pars%r.c classad/pars%r.h: classad/pars%r.y
	$(AM_V_GEN)$(MKDIR_P) classad && $(BISON) -Wall --header=classad/parser.h -o classad/parser.c $<

classad/lexer.c: classad/lexer.l classad/parser.h
	$(AM_V_GEN)$(FLEX) -o $@ $<
