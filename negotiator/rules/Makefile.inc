libhaggle_a_SOURCES += negotiator/rules/rule.h negotiator/rules/rules.c negotiator/rules/rules.def
libhaggle_a_SOURCES += negotiator/rules/concurrency.c negotiator/rules/cool-down.c negotiator/rules/parallel.c
libhaggle_a_SOURCES += negotiator/ad-index.c negotiator/ad-index.h
libhaggle_a_SOURCES += negotiator/rules/support.c negotiator/rules/support.h negotiator/rules/tenants.c \
	negotiator/rules/tenants.h negotiator/rules/windows.c negotiator/rules/windows.h
libhaggle_a_SOURCES += negotiator/rules/start-limits.c negotiator/rules/load.c
libhaggle_a_SOURCES += negotiator/rules/topology.c negotiator/rules/topology.h negotiator/rules/threads.c \
	negotiator/rules/gpus.c negotiator/rules/gpus.h
libhaggle_a_SOURCES += negotiator/rules/set-aside.c negotiator/rules/set-aside.h
libhaggle_a_SOURCES += negotiator/rules/peers.c negotiator/rules/peers.h negotiator/rules/lockout.c \
	negotiator/rules/lockout.h negotiator/rules/affinity.c negotiator/rules/affinity.h
libhaggle_a_SOURCES += negotiator/rules/max-jobs.c negotiator/rules/one-per-machine.c
libhaggle_a_SOURCES += negotiator/rules/gang-roll.c negotiator/rules/gang-roll.h negotiator/rules/gangs.c \
	negotiator/rules/gangs.h negotiator/rules/anchors.c negotiator/rules/anchors.h
libhaggle_a_SOURCES += negotiator/rules/overdue.c negotiator/rules/holds.c negotiator/rules/holds.h \
	negotiator/rules/reservations.c negotiator/rules/reservations.h
libhaggle_a_SOURCES += negotiator/rebalance/rebalance.c negotiator/rebalance/rebalance.h \
	negotiator/rebalance/what-if.c negotiator/rebalance/what-if.h
