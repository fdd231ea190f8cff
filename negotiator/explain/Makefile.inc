libhaggle_a_SOURCES += \
	negotiator/explain/analysis.c negotiator/explain/analysis.h \
	negotiator/explain/clauses.c negotiator/explain/clauses.h \
	negotiator/explain/conflict.c negotiator/explain/conflict.h \
	negotiator/explain/describe.c \
	negotiator/explain/emptied.c negotiator/explain/emptied.h \
	negotiator/explain/nearest.c negotiator/explain/nearest.h \
	negotiator/explain/pairing.c negotiator/explain/pairing.h \
	negotiator/explain/passing.c negotiator/explain/passing.h
