libhaggle_a_SOURCES += negotiator/share/groups.c negotiator/share/groups.h negotiator/share/pie.c \
	negotiator/share/pie.h negotiator/share/quota.c negotiator/share/quota.h negotiator/share/rounds.c \
	negotiator/share/turn.c
