libhaggle_a_SOURCES += \
	tools/worker/cgroup.c tools/worker/cgroup.h \
	tools/worker/companion.c tools/worker/companion.h \
	tools/worker/hardware.c tools/worker/hardware.h \
	tools/worker/keeper.c tools/worker/keeper.h \
	tools/worker/launch.c tools/worker/launch.h \
	tools/worker/lease.c tools/worker/lease.h \
	tools/worker/link.c tools/worker/link.h \
	tools/worker/machine.c tools/worker/machine.h \
	tools/worker/mark.c tools/worker/mark.h \
	tools/worker/processes.c tools/worker/processes.h \
	tools/worker/record.c tools/worker/record.h \
	tools/worker/resources.c tools/worker/resources.h \
	tools/worker/runs.c tools/worker/runs.h \
	tools/worker/scratch.c tools/worker/scratch.h \
	tools/worker/spawn.c \
	tools/worker/sweeper.c tools/worker/sweeper.h \
	tools/worker/system.c tools/worker/system.h \
	tools/worker/unseen.c tools/worker/unseen.h \
	tools/worker/worker.c
