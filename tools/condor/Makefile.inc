# The links have a folder of their own, so that installing hides none of HTCondor's tools.
condorlinkdir = $(pkglibexecdir)/condor
condor_names = sed -n 's/^CONDOR_TOOL(\([a-z_]*\),.*)$$/condor_\1/p' $(srcdir)/tools/condor/names.def

install-exec-local:
	$(MKDIR_P) '$(DESTDIR)$(condorlinkdir)'
	for name in $$($(condor_names)); do \
	    ln -sfr '$(DESTDIR)$(bindir)/haggle$(EXEEXT)' '$(DESTDIR)$(condorlinkdir)/'$$name || exit; \
	done

uninstall-hook:
	for name in $$($(condor_names)); do rm -f '$(DESTDIR)$(condorlinkdir)/'$$name; done
