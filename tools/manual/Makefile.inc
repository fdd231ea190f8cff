# The manual pages are named after the commands, so Automake cannot list them.
all-local: man/haggle.1
man/haggle.1: haggle$(EXEEXT) tools/manual/man_pages.py
	$(AM_V_GEN)rm -rf man && $(PYTHON) -B $(srcdir)/tools/manual/man_pages.py ./haggle$(EXEEXT) man

install-data-local: man/haggle.1
	$(MKDIR_P) '$(DESTDIR)$(mandir)/man1'
	$(INSTALL_DATA) man/*.1 '$(DESTDIR)$(mandir)/man1'

uninstall-local: man/haggle.1
	for page in man/*.1; do rm -f '$(DESTDIR)$(mandir)/man1/'"$${page#man/}"; done

completiondir = $(datadir)/bash-completion/completions
dist_completion_DATA = tools/manual/haggle.bash

CLEANFILES += man/*.1
EXTRA_DIST += tools/manual/man_pages.py
