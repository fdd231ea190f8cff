libsubmit_a_SOURCES = \
	submit/accounting.c \
	submit/batch.c \
	submit/commands.c submit/commands.def \
	submit/description.c submit/description.h \
	submit/distribution.c submit/distribution.h \
	submit/features.c \
	submit/files.c \
	submit/invocation.c \
	submit/job-maker.c submit/job-maker.h \
	submit/queue.c submit/queue.h \
	submit/remaps.c submit/remaps.h \
	submit/requests.c \
	submit/requirements.c \
	submit/retries.c \
	submit/unkept.c submit/unkept.h \
	submit/unsupported.c submit/unsupported.h
