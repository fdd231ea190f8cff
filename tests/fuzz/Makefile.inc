# `make fuzz` runs every libFuzzer target for FUZZ_SECONDS, and `make fuzz-NAME` runs one. They need Clang,
# and are built in fuzzing/, which also keeps each corpus and any input that fails.
# To add one, write NAME.c and NAME.seeds here, and append NAME to the list.

FUZZ_TARGETS = cedar expression evaluator ads config messages
FUZZ_SECONDS = 600
FUZZ_OPTIONS = -max_len=4096 -timeout=60 -print_final_stats=1
FUZZ_SANITIZERS = -O1 -g1 -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all

.PHONY: fuzz
fuzz: $(FUZZ_TARGETS:%=fuzz-%)

fuzzing/Makefile:
	$(MKDIR_P) fuzzing
	cd fuzzing && $(abs_top_srcdir)/configure --quiet CC=clang CFLAGS='$(FUZZ_SANITIZERS)'

fuzz-%: fuzzing/Makefile
	$(MAKE) -C fuzzing $(BUILT_SOURCES)
	$(MAKE) -C fuzzing $*.fuzzer
	$(PYTHON) $(srcdir)/tests/fuzz/seeds.py $* fuzzing/$*.corpus
	cd fuzzing && G_SLICE=always-malloc ./$*.fuzzer -max_total_time=$(FUZZ_SECONDS) -artifact_prefix=$*- \
		$(FUZZ_OPTIONS) $*.corpus

%.fuzzer: tests/fuzz/%.c libclassad.la
	$(AM_V_CCLD)$(LIBTOOL) --silent --tag=CC --mode=link $(COMPILE) -fsanitize=fuzzer -o $@ \
		$(filter-out %.la,$^) libclassad.la $(PROGRAM_LIBS) $(LIBS)

cedar.fuzzer: tests/htcondor/garble.c
expression.fuzzer evaluator.fuzzer: tests/classad/properties.c
$(patsubst %,%.fuzzer,$(filter-out expression evaluator ads,$(FUZZ_TARGETS))): $(noinst_LIBRARIES)
