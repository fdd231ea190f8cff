libtools_a_SOURCES += \
	tools/web/account-charts.c tools/web/account-charts.h \
	tools/web/account-tables.c tools/web/account-tables.h \
	tools/web/assets.c tools/web/assets.h \
	tools/web/core-use.c tools/web/core-use.h \
	tools/web/follower.c tools/web/follower.h \
	tools/web/history.c tools/web/history.h \
	tools/web/http.c tools/web/http.h \
	tools/web/idle-causes.c tools/web/idle-causes.h \
	tools/web/layout.c tools/web/layout.h \
	tools/web/machine-map.c tools/web/machine-map.h \
	tools/web/messages.c tools/web/messages.h \
	tools/web/page.c tools/web/page.h \
	tools/web/page-queue.c tools/web/page-queue.h \
	tools/web/pool-page.c \
	tools/web/reader.c tools/web/reader.h \
	tools/web/reading.c tools/web/reading.h \
	tools/web/reason-list.c tools/web/reason-list.h \
	tools/web/report-markup.c tools/web/report-markup.h \
	tools/web/routes.c tools/web/routes.h \
	tools/web/search.c tools/web/search.h \
	tools/web/shares-page.c \
	tools/web/try-page.c \
	tools/web/web.c \
	tools/web/what-if-form.c tools/web/what-if-form.h \
	tools/web/what-if-result.c tools/web/what-if-result.h \
	tools/web/why-page.c

WEB_ASSETS = tools/web/icon.svg tools/web/script.js tools/web/style.css
EXTRA_DIST += $(WEB_ASSETS)
BUILT_SOURCES += $(WEB_ASSETS:=.bytes)
CLEANFILES += $(WEB_ASSETS:=.bytes)

# As the elements of an array, for assets.c.
tools/web/%.bytes: tools/web/%
	$(AM_V_GEN)$(MKDIR_P) $(@D) && od -An -v -tu1 $< | sed 's/[0-9][0-9]*/&,/g' >$@
