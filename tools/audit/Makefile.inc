libhaggle_a_SOURCES += \
	tools/audit/audit.c tools/audit/audit.h tools/audit/audits.def \
	tools/audit/coverage.c tools/audit/coverage.def tools/audit/coverage.h \
	tools/audit/groups.c \
	tools/audit/htcondor.c \
	tools/audit/live-pool.c \
	tools/audit/names.c \
	tools/audit/ranks.c \
	tools/audit/scopes.c \
	tools/audit/templates.c \
	tools/audit/values.c
