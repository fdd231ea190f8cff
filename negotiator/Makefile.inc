
libhaggle_a_SOURCES += negotiator/claim.c negotiator/claim.h negotiator/schedule.c negotiator/schedule.h
libhaggle_a_SOURCES += negotiator/contenders.c negotiator/cycle.c negotiator/cycle.h negotiator/cycle-private.h \
	negotiator/requests.c negotiator/requests.h negotiator/warnings.c negotiator/warnings.h \
	negotiator/defaults.c negotiator/defaults.h negotiator/families.c negotiator/ledger.c negotiator/ledger.h \
	negotiator/ledger-ads.c negotiator/ledger-private.h negotiator/matches.c negotiator/policy.c \
	negotiator/policy.h negotiator/reasons.c negotiator/result.c negotiator/result.h negotiator/search.c
libhaggle_a_SOURCES += negotiator/hopeless.c negotiator/hopeless.h
libhaggle_a_SOURCES += negotiator/ad-checker.c negotiator/ad-checker.h negotiator/attributes.c \
	negotiator/attributes.h negotiator/attributes.def
libhaggle_a_SOURCES += negotiator/clock-step.c negotiator/clock-step.h
libhaggle_a_SOURCES += negotiator/restart.c negotiator/restart.h
