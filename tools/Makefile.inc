libhaggle_a_SOURCES += tools/command.c tools/command.h tools/commands.def tools/help.c tools/help.h

libhaggle_a_SOURCES += tools/log.c tools/log.h
libhaggle_a_SOURCES += tools/pool-clock.c tools/pool-clock.h
libhaggle_a_SOURCES += tools/connect.c tools/connect.h
libhaggle_a_SOURCES += tools/snapshot-live.c tools/snapshot-live.h
libhaggle_a_SOURCES += tools/snapshot.c tools/snapshot.h tools/snapshot-files.c tools/snapshot-files.h
libhaggle_a_SOURCES += tools/config.c tools/config-options.c tools/config-options.h
libhaggle_a_SOURCES += tools/eval.c
libhaggle_a_SOURCES += tools/placement/rebalance.c tools/placement/reservations.c
libhaggle_a_SOURCES += tools/ad-file.c tools/ad-file.h
