libclassad_la_SOURCES += classad/ad.c classad/ad.h classad/ad-builder.c classad/layout.c classad/layout.h
