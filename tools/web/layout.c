#include "tools/web/layout.h"

#include "tools/output/duration.h"
#include "tools/web/routes.h"

#include <inttypes.h>

enum {
    /* A reading that lasts longer is worth a warning. */
    PATIENCE_SECONDS = 10
};

void layout_write_status(Page *page, const Follower *follower, int64_t dated)
{
    bool is_pool = snapshot_asks_a_pool();
    int64_t waited = follower_waited(follower);
    bool is_late = is_pool && waited >= PATIENCE_SECONDS;
    const char *source = snapshot_is_htcondor() ? "HTCondor pool" : is_pool ? "Live pool" : "Files";
    const char *state = follower->problem != NULL ? "lost" : is_late ? "late" : is_pool ? "live" : "still";
    page_printf(page, "<p id='age' class='%s' data-latest='%" PRId64 "'><b>%s</b> %s %s ago</p>\n", state,
                follower->date.id, source, is_pool ? "read" : "saved",
                duration_format(MAX(0, g_get_real_time() / G_USEC_PER_SEC - dated)).text);
    page_printf(page, "<p id='problem' role='alert'>");
    if (follower->problem != NULL)
        page_printf(page, "<b>%s</b> This is the last that was read. The cause: %s",
                    is_pool ? "Lost the pool." : "The files cannot be read now.", follower->problem);
    else if (is_late)
        page_printf(page, "<b>The pool is slow to answer.</b> This is the last that was read.");
    page_printf(page, "</p>\n");
}

static void write_menu(Page *page)
{
    page_printf(page, "<nav aria-label='Pages'>");
    for (const Route *route = routes; route < routes + ROUTE_COUNT; route++)
        page_tab(page, route->label, page_address(page, route->path, NULL), route == route_find(page->path));
    page_printf(page, "</nav>\n");
    page_begin_form(page, "/why", "search");
    page_printf(page,
                "<input type='search' name='q' value='%s' required aria-label='Job, user or machine' "
                "placeholder='Job, user or machine' autocapitalize='off' spellcheck='false'>"
                "<button>Why?</button></form>\n",
                page_parameter(page, "q") ?: "");
}

/* Idle cores differ in pattern, and not in colour alone. */
static void write_patterns(Page *page)
{
    page_printf(page, "<svg class='patterns' aria-hidden='true'>"
                      "<pattern id='held' width='6' height='6' patternUnits='userSpaceOnUse'>"
                      "<rect width='6' height='6'/><circle cx='3' cy='3' r='1.4'/></pattern>"
                      "<pattern id='draining' width='6' height='6' patternUnits='userSpaceOnUse' "
                      "patternTransform='rotate(45)'><rect width='6' height='6'/><path d='M3 0v6'/></pattern>"
                      "<pattern id='closed' width='6' height='6' patternUnits='userSpaceOnUse' "
                      "patternTransform='rotate(45)'><rect width='6' height='6'/><path d='M3 0v6M0 3h6'/>"
                      "</pattern></svg>\n");
}

void layout_write(Page *page, const PageContent *content, const Follower *follower)
{
    page_printf(page,
                "<!DOCTYPE html>\n<html lang='en'>\n<head>\n<meta charset='utf-8'>\n"
                "<meta name='viewport' content='width=device-width, initial-scale=1'>\n"
                "<title>%s · Haggle</title>\n<link rel='icon' href='icon.svg'>\n"
                "<link rel='stylesheet' href='style.css'>\n<script src='script.js' defer></script>\n"
                "</head>\n<body>\n<a class='skip' href='#main'>Skip to the content</a>\n"
                "<header><div><span class='brand'><img src='icon.svg' alt=''>Haggle</span>\n",
                content->title);
    if (follower != NULL)
        write_menu(page);
    page_printf(page, "</div></header>\n");
    if (follower != NULL) {
        page_printf(page, "<div id='status' data-address='%s'>", page_address(page, "/status", NULL));
        layout_write_status(page, follower, content->date.dated);
        page_printf(page, "</div>\n");
        write_patterns(page);
    }
    const Route *route = route_find(page->path);
    page_printf(page,
                "<main id='main' data-reading='%" PRId64 "' data-dated='%" PRId64 "' data-follows='%s'>\n",
                content->date.id, content->date.dated, route != NULL && !route->runs_what_ifs ? "yes" : "no");
    g_string_append(page->html, content->html);
    page_printf(page, "</main>\n</body>\n</html>\n");
}
