libworker_a_SOURCES = \
	worker/cgroup.c worker/cgroup.h \
	worker/hardware.c worker/hardware.h \
	worker/launch.c worker/launch.h \
	worker/lease.c worker/lease.h \
	worker/link.c worker/link.h \
	worker/machine.c worker/machine.h \
	worker/mark.c worker/mark.h \
	worker/processes.c worker/processes.h \
	worker/record.c worker/record.h \
	worker/resources.c worker/resources.h \
	worker/runs.c worker/runs.h \
	worker/scratch.c worker/scratch.h \
	worker/spawn.c \
	worker/starter.c worker/starter.h \
	worker/sweeper.c worker/sweeper.h \
	worker/system.c worker/system.h \
	worker/unseen.c worker/unseen.h
