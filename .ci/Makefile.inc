# `make lint` checks the files that git tracks. `make tools/main.c.tidy` runs clang-tidy on one.

TRACKED = cd $(top_srcdir) && git ls-files

.PHONY: lint lint-format lint-layers lint-scripts lint-tidy
lint: lint-format lint-layers lint-scripts lint-tidy

lint-format:
	$(TRACKED) '*.[ch]' | xargs clang-format --dry-run --Werror

lint-layers:
	$(TRACKED) '*.[chly]' | xargs $(PYTHON) .ci/layers.py

lint-scripts:
	$(TRACKED) '*.py' | xargs flake8
	$(TRACKED) bootstrap .ci/run '*.sh' '*.bash' 'debian/*.post*' | xargs shellcheck

lint-tidy: $(BUILT_SOURCES)
	$(MAKE) $(AM_MAKEFLAGS) $$($(TRACKED) '*.c' | sed 's/$$/.tidy/')

%.c.tidy: %.c
	$(AM_V_at)clang-tidy --quiet $< -- -fno-caret-diagnostics $(DEFS) -DCHECK_INVARIANTS $(AM_CPPFLAGS) $(LANGUAGE_CFLAGS)

EXTRA_DIST += .ci/run .ci/layers.py .clang-format .clang-tidy .flake8
