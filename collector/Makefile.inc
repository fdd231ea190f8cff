libcollector_a_SOURCES = \
	collector/backup.c collector/backup.h \
	collector/database.c collector/database.h \
	collector/folder-origin.c collector/folder-origin.h \
	collector/job-tally.h \
	collector/privacy.c collector/privacy.h \
	collector/projection.c collector/projection.h \
	collector/selector.c collector/selector.h \
	collector/state-files.c collector/state-files.h \
	collector/store.c collector/store.h \
	collector/rpc/ad-list.c collector/rpc/ad-list.h \
	collector/rpc/client.c collector/rpc/client.h \
	collector/rpc/expr-cache.c collector/rpc/expr-cache.h \
	collector/rpc/home.c collector/rpc/home.h \
	collector/rpc/protocol.c collector/rpc/protocol.h \
	collector/rpc/server.c collector/rpc/server.h \
	collector/rpc/tls.c collector/rpc/tls.h

dist_pkgdata_DATA = collector/rpc/haggle.proto
PROTOCOL_SOURCES = collector/rpc/haggle.pb-c.c collector/rpc/haggle.pb-c.h
nodist_libcollector_a_SOURCES = $(PROTOCOL_SOURCES)
BUILT_SOURCES += $(PROTOCOL_SOURCES)
CLEANFILES += $(PROTOCOL_SOURCES)

%.pb-c.c %.pb-c.h: %.proto
	$(AM_V_GEN)$(PROTOC_C) -I$(srcdir) --c_out=. $<

# BUILT_SOURCES does not cover `make haggle`.
$(libcollector_a_OBJECTS) $(libserver_a_OBJECTS) $(libworker_a_OBJECTS) $(libtools_a_OBJECTS): \
	| collector/rpc/haggle.pb-c.h
