# `make lint` checks the files that git tracks. `make tools/main.c.tidy` runs clang-tidy on one.

TRACKED = cd $(top_srcdir) && git ls-files

.PHONY: lint lint-format lint-scripts lint-tidy
lint: lint-format lint-scripts lint-tidy

lint-format:
	$(TRACKED) '*.[ch]' | xargs clang-format --dry-run --Werror

lint-scripts:
	$(TRACKED) '*.py' | xargs flake8
	$(TRACKED) bootstrap .ci/run '*.sh' '*.bash' 'debian/*.post*' | xargs shellcheck

lint-tidy: $(BUILT_SOURCES)
	$(MAKE) $(AM_MAKEFLAGS) $$($(TRACKED) '*.c' | sed 's/$$/.tidy/')

%.c.tidy: %.c
	$(AM_V_at)clang-tidy --quiet $< -- -fno-caret-diagnostics $(DEFS) $(AM_CPPFLAGS) $(LANGUAGE_CFLAGS)

EXTRA_DIST += .ci/run .clang-format .clang-tidy .flake8
