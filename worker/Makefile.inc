libworker_a_SOURCES = \
	worker/cgroup.c worker/cgroup.h \
	worker/claim-file.c worker/claim-file.h \
	worker/claim-table.c worker/claim-table.h \
	worker/cleaner.c worker/cleaner.h \
	worker/hardware.c worker/hardware.h \
	worker/job-tag.c worker/job-tag.h \
	worker/launch.c worker/launch.h \
	worker/lease.c worker/lease.h \
	worker/link.c worker/link.h \
	worker/machine.c worker/machine.h \
	worker/processes.c worker/processes.h \
	worker/resources.c worker/resources.h \
	worker/scratch.c worker/scratch.h \
	worker/spawn.c \
	worker/starter.c worker/starter.h \
	worker/system.c worker/system.h \
	worker/unseen-paths.c worker/unseen-paths.h \
	worker/worker.c worker/worker.h
