#include "worker/unseen-paths.h"

#include "classad/literal.h"
#include "config/config.h"
#include "worker/system.h"

#include <math.h>
#include <string.h>

/* docs/worker.md states these. */
static const double FIRST_PAUSE_SECONDS = 30, LONGEST_PAUSE_SECONDS = 960;
enum {
    MAX_PATHS_PER_USER = 16
};

/* The slot lists them in UnseenPaths, each as USER:PATH/. A job is refused if that starts its own
 * Owner:Iwd/ or Owner:Cmd/. */
typedef struct {
    GPtrArray *prefixes;
    double pause, until;
} UnseenEntry;

struct UnseenPaths {
    GHashTable *by_user; /* of UnseenEntry */
};

static void refusal_free(void *data)
{
    UnseenEntry *refusal = data;
    g_ptr_array_unref(refusal->prefixes);
    g_free(refusal);
}

UnseenPaths *unseen_new(void)
{
    UnseenPaths *unseen = g_new(UnseenPaths, 1);
    unseen->by_user = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, refusal_free);
    return unseen;
}

void unseen_free(UnseenPaths *unseen)
{
    g_hash_table_unref(unseen->by_user);
    g_free(unseen);
}

static char *prefix_of(const char *user, const char *path)
{
    return g_strconcat(user, ":", path, *path != '\0' ? "/" : "", NULL);
}

void unseen_add(UnseenPaths *unseen, const char *user, const char *path)
{
    UnseenEntry *refusal = g_hash_table_lookup(unseen->by_user, user);
    if (refusal == NULL) {
        refusal = g_new(UnseenEntry, 1);
        *refusal = (UnseenEntry){g_ptr_array_new_with_free_func(g_free), 0, -INFINITY};
        g_hash_table_insert(unseen->by_user, g_strdup(user), refusal);
    }
    double now = system_clock();
    if (now >= refusal->until) {
        bool is_again = now < refusal->until + LONGEST_PAUSE_SECONDS;
        refusal->pause = is_again ? fmin(2 * refusal->pause, LONGEST_PAUSE_SECONDS) : FIRST_PAUSE_SECONDS;
        refusal->until = now + refusal->pause;
        g_ptr_array_set_size(refusal->prefixes, 0);
    }
    g_autofree char *prefix = prefix_of(user, refusal->prefixes->len < MAX_PATHS_PER_USER ? path : "");
    if (!g_ptr_array_find_with_equal_func(refusal->prefixes, prefix, g_str_equal, NULL))
        g_ptr_array_add(refusal->prefixes, g_steal_pointer(&prefix));
}

double unseen_next_try(const UnseenPaths *unseen)
{
    double now = system_clock(), next = INFINITY;
    g_autoptr(GList) refusals = g_hash_table_get_values(unseen->by_user);
    for (const GList *item = refusals; item != NULL; item = item->next) {
        const UnseenEntry *refusal = item->data;
        if (refusal->until > now)
            next = fmin(next, refusal->until - now);
    }
    return next;
}

static const Expr *and_not_under(const Expr *clauses, const char *attribute, const char *prefix)
{
    g_autofree char *start = g_strdup_printf(
        "substr(strcat(TARGET.Owner, \":\", TARGET.%s ?: \"\", \"/\"), 0, %zu)", attribute, strlen(prefix));
    const Expr *clause = expr_new_binary(OP_ISNT, expr_parse_trusted(start), expr_from_string(prefix));
    return clauses != NULL ? expr_new_binary(OP_AND, clauses, clause) : clause;
}

const Expr *unseen_publish(const UnseenPaths *unseen, AdBuilder *slot, const Expr *requirements)
{
    g_autoptr(GPtrArray) listed = g_ptr_array_new();
    const Expr *clauses = NULL;
    g_autoptr(GList) refusals = g_hash_table_get_values(unseen->by_user);
    for (const GList *item = refusals; item != NULL; item = item->next) {
        const UnseenEntry *refusal = item->data;
        for (guint i = 0; refusal->until > system_clock() && i < refusal->prefixes->len; i++) {
            const char *prefix = refusal->prefixes->pdata[i];
            clauses = and_not_under(and_not_under(clauses, "Iwd", prefix), "Cmd", prefix);
            g_ptr_array_add(listed, (void *)expr_from_string(prefix));
        }
    }
    if (clauses == NULL)
        return requirements;
    ad_builder_take(slot, NAME("UnseenPaths"),
                    expr_new_list((const Expr *const *)listed->pdata, listed->len));
    ad_builder_take(slot, NAME("SeesJobFolder"), clauses);
    return expr_new_binary(OP_AND, requirements, expr_parse_trusted("SeesJobFolder"));
}

static bool has_tried(const Ad *slot, const char *prefix)
{
    const Expr *listed = ad_lookup(slot, NAME("UnseenPaths"));
    for (size_t i = 0; listed != NULL && i < expr_child_count(listed); i++) {
        const Expr *item = expr_child(listed, i);
        Value theirs = expr_kind(item) == EXPR_LITERAL ? expr_literal(item) : VALUE_OF_UNDEFINED;
        if (theirs.type == VALUE_STRING && g_str_has_prefix(prefix, theirs.string))
            return true;
    }
    return false;
}

static bool names_this_host(const char *domain)
{
    g_autoptr(Config) defaults = config_new();
    g_autofree char *host = NULL;
    return config_get_string(defaults, "FULL_HOSTNAME", &host, NULL) && host != NULL &&
           g_ascii_strcasecmp(domain, host) == 0;
}

bool unseen_everywhere(Client *client, const Ad *machine, bool hosts_server, const char *user,
                       const char *path, bool *everywhere, GError **error)
{
    Haggle__Query query = HAGGLE__QUERY__INIT;
    query.source = HAGGLE__QUERY__SOURCE__ADVERTISED;
    char *projection[] = {"Machine", "FileSystemDomain", "UnseenPaths"};
    query.projection = projection;
    query.n_projection = G_N_ELEMENTS(projection);
    g_autoptr(GPtrArray) slots = ad_array_new();
    if (!client_query(client, &query, slots, NULL, error))
        return false;
    const char *domain = literal_text(machine, NAME("FileSystemDomain"));
    g_autofree char *prefix = prefix_of(user, path);
    guint others = 0, tried = 0;
    for (guint i = 0; i < slots->len; i++) {
        const Ad *slot = slots->pdata[i];
        if (g_ascii_strcasecmp(literal_text(slot, NAME("FileSystemDomain")), domain) != 0 ||
            strcmp(literal_text(slot, NAME("Machine")), literal_text(machine, NAME("Machine"))) == 0)
            continue;
        others++;
        tried += has_tried(slot, prefix);
    }
    *everywhere = tried == others && (others > 0 || hosts_server || names_this_host(domain));
    return true;
}
