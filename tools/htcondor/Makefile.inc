libhaggle_a_SOURCES += \
	tools/htcondor/advertise.c \
	tools/htcondor/answers.c tools/htcondor/answers.h \
	tools/htcondor/commands.c \
	tools/htcondor/docket.c tools/htcondor/docket.h \
	tools/htcondor/handouts.c tools/htcondor/handouts.h \
	tools/htcondor/htcondor.c \
	tools/htcondor/negotiator.c tools/htcondor/negotiator.h \
	tools/htcondor/offers.c tools/htcondor/offers.h \
	tools/htcondor/reports.c tools/htcondor/reports.h \
	tools/htcondor/round.c \
	tools/htcondor/schedds.c tools/htcondor/schedds.h \
	tools/htcondor/setup.c tools/htcondor/setup.h \
	tools/htcondor/snapshot.c tools/htcondor/snapshot.h \
	tools/htcondor/state.c tools/htcondor/state.h

htcondor_configdir = $(pkgdatadir)/config.d
dist_htcondor_config_DATA = tools/htcondor/99-haggle.conf
