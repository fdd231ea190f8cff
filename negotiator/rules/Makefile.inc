libhaggle_a_SOURCES += negotiator/rules/rule.h negotiator/rules/rules.c negotiator/rules/rules.def
libhaggle_a_SOURCES += negotiator/rules/concurrency.c
