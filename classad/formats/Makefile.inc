libclassad_la_SOURCES += \
	classad/formats/accountant-log.c classad/formats/ad-cache.c classad/formats/ad-cache.h \
	classad/formats/assembler.c classad/formats/assembler.h classad/formats/attribute-text.c \
	classad/formats/attribute-text.h classad/formats/bracketed.c classad/formats/dialect.h \
	classad/formats/echo.c classad/formats/echo.h \
	classad/formats/enclosed.c classad/formats/json-reader.c classad/formats/long.c classad/formats/nest.c \
	classad/formats/nest.h classad/formats/pattern.c classad/formats/pattern.h \
	classad/formats/reader.c classad/formats/reader.h classad/formats/scan.c \
	classad/formats/segments.c classad/formats/stream.c classad/formats/stream.h classad/formats/text-kind.c classad/formats/text-kind.h classad/formats/writer.c \
	classad/formats/swf.c classad/formats/writer.h classad/formats/xml-reader.c
