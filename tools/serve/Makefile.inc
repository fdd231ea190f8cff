libhaggle_a_SOURCES += \
	tools/serve/accounts.c tools/serve/accounts.h \
	tools/serve/actions.c tools/serve/actions.h \
	tools/serve/claims.c tools/serve/claims.h \
	tools/serve/cycles.c tools/serve/cycles.h \
	tools/serve/daemon.c tools/serve/daemon.h \
	tools/serve/jobs.c tools/serve/jobs.h \
	tools/serve/leases.c tools/serve/leases.h \
	tools/serve/mirror.c tools/serve/mirror.h \
	tools/serve/misses.c tools/serve/misses.h \
	tools/serve/offers.c tools/serve/offers.h \
	tools/serve/queries.c tools/serve/queries.h \
	tools/serve/records.c tools/serve/records.h \
	tools/serve/serve.c \
	tools/serve/service.c tools/serve/service.h \
	tools/serve/session.c tools/serve/session.h \
	tools/serve/settings.c tools/serve/settings.h \
	tools/serve/slots.c tools/serve/slots.h \
	tools/serve/starts.c tools/serve/starts.h \
	tools/serve/streams.c tools/serve/streams.h \
	tools/serve/submissions.c tools/serve/submissions.h \
	tools/serve/tenure.c tools/serve/tenure.h \
	tools/serve/timeline.c tools/serve/timeline.h \
	tools/serve/usage.c tools/serve/usage.h \
	tools/serve/waiters.c tools/serve/waiters.h
