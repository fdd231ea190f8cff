#include "tools/source/nearest-job.h"

#include "classad/eval.h"
#include "config/suggest.h"
#include "server/queue.h"
#include "tools/source/job-selection.h"

#include <math.h>
#include <string.h>

/* Another job of the cluster; else one that is a slip of the fingers away; else the closest in number. A
 * negative `typed.proc` names a cluster. */
static char *nearest_job_hint(const GPtrArray *jobs, JobId typed)
{
    g_autoptr(GStringChunk) texts = g_string_chunk_new(4096);
    StoreKey typed_text = job_key(typed);
    Suggestion slip = {.typed = typed_text.text};
    JobId closest = {0};
    double least[2] = {INFINITY, INFINITY};
    for (guint i = 0; i < jobs->len; i++) {
        JobId id = job_id(jobs->pdata[i]);
        id.proc = typed.proc < 0 ? -1 : id.proc;
        double gap[2] = {fabs((double)id.cluster - (double)typed.cluster),
                         fabs((double)id.proc - (double)typed.proc)};
        if (gap[0] < least[0] || (gap[0] == least[0] && gap[1] < least[1])) {
            memcpy(least, gap, sizeof gap);
            closest = id;
        }
        if (id.proc == typed.proc)
            suggestion_offer(&slip, g_string_chunk_insert(texts, job_key(id).text));
    }
    StoreKey closest_text = job_key(closest);
    if (jobs->len > 0 && (least[0] <= 1 || slip.nearest == NULL))
        slip.nearest = closest_text.text;
    return suggestion_hint(&slip);
}

static char *nearest_owner_hint(const GPtrArray *jobs, const char *typed)
{
    g_autoptr(Evaluator) evaluator = evaluator_new(0);
    const Name *name = strchr(typed, '@') != NULL ? NAME("User") : NAME("Owner");
    Suggestion suggestion = {.typed = typed};
    for (guint i = 0; i < jobs->len; i++)
        suggestion_offer(&suggestion, ad_string(evaluator, jobs->pdata[i], name, ""));
    return suggestion_hint(&suggestion);
}

char *no_such_job_message(const GPtrArray *jobs, const char *word)
{
    JobId id;
    bool is_id = job_id_parse(word, &id);
    g_autofree char *hint = is_id ? nearest_job_hint(jobs, id) : nearest_owner_hint(jobs, word);
    const char *what = !is_id ? "job of" : id.proc < 0 ? "cluster" : "job";
    return g_strdup_printf("there is no %s %s%s", what, word, hint);
}
