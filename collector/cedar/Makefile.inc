libhaggle_a_SOURCES += \
	collector/cedar/access.c collector/cedar/access.h \
	collector/cedar/address.c collector/cedar/address.h \
	collector/cedar/ads.c collector/cedar/ads.h \
	collector/cedar/auth.c collector/cedar/auth.h \
	collector/cedar/auth-fs.c \
	collector/cedar/auth-token.c \
	collector/cedar/crypto.c collector/cedar/crypto.h \
	collector/cedar/listener.c collector/cedar/listener.h \
	collector/cedar/protocol.h \
	collector/cedar/query.c collector/cedar/query.h \
	collector/cedar/security.c collector/cedar/security.h \
	collector/cedar/session.c collector/cedar/session.h \
	collector/cedar/session-client.c \
	collector/cedar/session-server.c \
	collector/cedar/stream.c collector/cedar/stream.h \
	collector/cedar/token.c collector/cedar/token.h
