/* Fetches a submitter's requests. A curbed schedd lists only its first few jobs, so each further page leaves
 * out the autoclusters that have been seen. */
#include "htcondor/negotiate-call-private.h"

enum {
    /* A fifth of the default MAX_CONCURRENT_UPLOADS. */
    USUAL_CURB = 20,
    MAX_PAGES = 8,
};

/* What the pages so far have listed. */
typedef struct {
    GArray *requests;
    uint32_t jobs, most_jobs;
    GHashTable *finished; /* autoclusters that later pages are to leave out */
    int64_t unfinished; /* the autocluster at the end of the last page, which the next lists from its start */
    uint32_t repeated;  /* its jobs that have been listed */
} Pages;

/* The page's last autocluster may go on. If it has a page to itself, it is taken to have all the jobs that
 * are not accounted for: too many only costs a cycle, and too few would give the submitter's share away. */
static void add_page(Pages *pages, GArray *page, bool is_full, int64_t unlisted)
{
    int64_t last =
        page->len > 0 ? request_autocluster(g_array_index(page, ListedRequest, page->len - 1).ad) : 0;
    uint32_t of_last = 0, all = 0;
    for (guint i = 0; i < page->len; i++) {
        const ListedRequest *request = &g_array_index(page, ListedRequest, i);
        of_last += request_autocluster(request->ad) == last ? request->count : 0;
        all += request->count;
    }
    bool is_alone = is_full && of_last == all;
    if (is_alone) {
        ListedRequest *request = &g_array_index(page, ListedRequest, page->len - 1);
        /* A gang must not seem whole before it is. */
        int64_t least = ad_lookup(request->ad, NAME("GangName")) != NULL ? 0 : USUAL_CURB;
        request->count += (uint32_t)CLAMP(unlisted, least, MAX_SCHEDD_JOBS);
    }
    for (guint i = 0; i < page->len; i++) {
        const ListedRequest *request = &g_array_index(page, ListedRequest, i);
        int64_t autocluster = request_autocluster(request->ad);
        uint32_t repeated = autocluster == pages->unfinished ? MIN(pages->repeated, request->count) : 0;
        uint32_t count = MIN(request->count - repeated, pages->most_jobs - pages->jobs);
        pages->repeated -= repeated;
        pages->jobs += count;
        if (count > 0)
            g_array_append_vals(pages->requests, &(ListedRequest){ad_ref(request->ad), count}, 1);
        if (is_full && (is_alone || autocluster != last))
            autocluster_table_add(pages->finished, request->ad, pages);
    }
    pages->unfinished = last;
    pages->repeated = of_last;
}

bool negotiate_call_fetch(NegotiateCall *negotiation, ScheddLine *line, bool others_follow, GError **error)
{
    uint32_t most_requests = MAX(line->requests_left >> others_follow, 1);
    g_autoptr(GArray) requests = listed_requests_new();
    g_autoptr(GHashTable) finished = autocluster_table_new();
    Pages pages = {requests, .most_jobs = MAX(line->jobs_left >> others_follow, 1), .finished = finished};
    bool is_full = true;
    for (int number = 0; is_full && number < MAX_PAGES && requests->len < most_requests; number++) {
        g_autoptr(ConstExpr) selection = number > 0 ? select_autoclusters(finished, false) : NULL;
        bool is_open = false;
        g_autoptr(GArray) page = negotiate_call_open_with_list(
            negotiation, line, selection, most_requests - requests->len, &is_open, error);
        if (page == NULL || !negotiate_call_end(line, is_open, error))
            return false;
        int64_t listed = (int64_t)listed_requests_count_jobs(page);
        int64_t unlisted = (int64_t)negotiation->expected_jobs - pages.jobs - listed;
        for (guint i = page->len; i-- > 0;)
            if (autocluster_table_find(finished, g_array_index(page, ListedRequest, i).ad) != NULL)
                g_array_remove_index(page, i);
        is_full = negotiate_call_may_be_curbed(negotiation) && listed >= USUAL_CURB &&
                  (listed == USUAL_CURB || unlisted > 0) && page->len > 0 &&
                  request_autocluster(g_array_index(page, ListedRequest, 0).ad) >= 0;
        add_page(&pages, page, is_full, unlisted);
    }
    line->requests_left -= MIN(line->requests_left, requests->len);
    line->jobs_left -= MIN(line->jobs_left, pages.jobs);
    negotiation->requests = g_steal_pointer(&requests);
    return true;
}
