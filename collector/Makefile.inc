libhaggle_a_SOURCES += \
	collector/ad-list.c collector/ad-list.h \
	collector/backup.c collector/backup.h \
	collector/client.c collector/client.h \
	collector/cluster.c collector/cluster.h \
	collector/database.c collector/database.h \
	collector/expr-cache.c collector/expr-cache.h \
	collector/folder-origin.c collector/folder-origin.h \
	collector/home.c collector/home.h \
	collector/privacy.c collector/privacy.h \
	collector/projection.c collector/projection.h \
	collector/protocol.c collector/protocol.h \
	collector/queue.c collector/queue.h \
	collector/selector.c collector/selector.h \
	collector/server.c collector/server.h \
	collector/state-files.c collector/state-files.h \
	collector/store.c collector/store.h \
	collector/tls.c collector/tls.h

dist_pkgdata_DATA = collector/haggle.proto
PROTOCOL_SOURCES = collector/haggle.pb-c.c collector/haggle.pb-c.h
nodist_libhaggle_a_SOURCES += $(PROTOCOL_SOURCES)
BUILT_SOURCES += $(PROTOCOL_SOURCES)
CLEANFILES += $(PROTOCOL_SOURCES)

%.pb-c.c %.pb-c.h: %.proto
	$(AM_V_GEN)$(PROTOC_C) -I$(srcdir) --c_out=. $<

$(libhaggle_a_OBJECTS): | collector/haggle.pb-c.h
