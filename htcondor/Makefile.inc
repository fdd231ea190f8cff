libhtcondor_a_SOURCES = \
	htcondor/account-edits.c htcondor/account-edits.h \
	htcondor/account-files.c htcondor/account-files.h \
	htcondor/accountant-log.c htcondor/accountant-log.h \
	htcondor/advertise.c \
	htcondor/answers.c htcondor/answers.h \
	htcondor/collector-slots.c htcondor/collector-slots.h \
	htcondor/commands.c \
	htcondor/cycle-reports.c \
	htcondor/cycle.c \
	htcondor/cycles.c htcondor/cycles.h \
	htcondor/dialogue.c htcondor/dialogue.h \
	htcondor/fetch-log.c htcondor/fetch-log.h \
	htcondor/for-each.h \
	htcondor/grants.c htcondor/grants.h \
	htcondor/in-flight.c htcondor/in-flight.h \
	htcondor/ip-versions.c htcondor/ip-versions.h \
	htcondor/issued-claims.c htcondor/issued-claims.h \
	htcondor/master.c htcondor/master.h \
	htcondor/match-delivery.c \
	htcondor/negotiate-call-private.h \
	htcondor/negotiate-call.c htcondor/negotiate-call.h \
	htcondor/negotiator.c htcondor/negotiator.h \
	htcondor/offline-matches.c htcondor/offline-matches.h \
	htcondor/outbox.c htcondor/outbox.h \
	htcondor/pace.h \
	htcondor/process.c \
	htcondor/reports.c htcondor/reports.h \
	htcondor/request-list.c htcondor/request-list.h \
	htcondor/request-pages.c \
	htcondor/schedd-ads.c htcondor/schedd-ads.h \
	htcondor/schedd-questions.c \
	htcondor/schedd.c htcondor/schedd.h \
	htcondor/schedds.c htcondor/schedds.h \
	htcondor/self-monitor.c htcondor/self-monitor.h \
	htcondor/setup.c htcondor/setup.h \
	htcondor/slot-ads.c htcondor/slot-ads.h \
	htcondor/state.c htcondor/state.h \
	htcondor/terms.c htcondor/terms.h \
	htcondor/unseen-usage.c htcondor/unseen-usage.h \
	htcondor/cedar/access.c htcondor/cedar/access.h \
	htcondor/cedar/address.c htcondor/cedar/address.h \
	htcondor/cedar/ads.c htcondor/cedar/ads.h \
	htcondor/cedar/auth-fs.c \
	htcondor/cedar/auth-kerberos.c \
	htcondor/cedar/auth-munge.c \
	htcondor/cedar/auth-ssl.c \
	htcondor/cedar/auth-token.c \
	htcondor/cedar/auth.c htcondor/cedar/auth.h \
	htcondor/cedar/collectors.c htcondor/cedar/collectors.h \
	htcondor/cedar/connect.c htcondor/cedar/connect.h \
	htcondor/cedar/crypto.c htcondor/cedar/crypto.h \
	htcondor/cedar/identity-map.c htcondor/cedar/identity-map.h \
	htcondor/cedar/identity-settings.c htcondor/cedar/identity-settings.h \
	htcondor/cedar/kerberos-settings.c htcondor/cedar/kerberos-settings.h \
	htcondor/cedar/known-hosts.c htcondor/cedar/known-hosts.h \
	htcondor/cedar/listener.c htcondor/cedar/listener.h \
	htcondor/cedar/network.c htcondor/cedar/network.h \
	htcondor/cedar/protocol.h \
	htcondor/cedar/query.c htcondor/cedar/query.h \
	htcondor/cedar/secret-files.c htcondor/cedar/secret-files.h \
	htcondor/cedar/security.c htcondor/cedar/security.h \
	htcondor/cedar/session-cache.c htcondor/cedar/session-cache.h \
	htcondor/cedar/session-client.c \
	htcondor/cedar/session-server.c \
	htcondor/cedar/session.c htcondor/cedar/session.h \
	htcondor/cedar/stream.c htcondor/cedar/stream.h \
	htcondor/cedar/tls.c htcondor/cedar/tls.h \
	htcondor/cedar/token.c htcondor/cedar/token.h

htcondor_configdir = $(pkgdatadir)/config.d
dist_htcondor_config_DATA = htcondor/99-haggle.conf htcondor/99-haggle-exact.conf

# Their text as C strings, for `haggle simulate --compare`.
HTCONDOR_CONFIG_STRINGS = htcondor/99-haggle.conf.inc htcondor/99-haggle-exact.conf.inc
BUILT_SOURCES += $(HTCONDOR_CONFIG_STRINGS)
CLEANFILES += $(HTCONDOR_CONFIG_STRINGS)

%.conf.inc: %.conf
	$(AM_V_GEN)$(MKDIR_P) $(@D) && sed 's/[\\"]/\\&/g; s/.*/"&\\n"/' $< >$@

tools/simulate/switch-modes.$(OBJEXT): $(HTCONDOR_CONFIG_STRINGS)
