#include "config/knobs.h"

#include "config/macros-private.h"

#include <string.h>

static GArray *table;
static GHashTable *by_name;
static GPtrArray *families;

static void build_table(void)
{
    /* A row with no name starts a topic. */
    static const Knob rows[] = {
#define TOPIC(heading) {.topic = (heading)},
#define KNOB(name, type, default_value, help) {NULL, name, KNOB_##type, default_value, help},
#include "config/knobs/all.def"
#undef KNOB
#undef TOPIC
    };
    table = g_array_new(false, false, sizeof(Knob));
    by_name = g_hash_table_new(macro_name_hash, macro_name_equal);
    families = g_ptr_array_new();
    const char *topic = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        Knob knob = rows[i];
        topic = knob.topic = knob.topic ? knob.topic : topic;
        if (knob.name != NULL)
            g_array_append_val(table, knob);
    }
    for (guint i = 0; i < table->len; i++) {
        Knob *knob = &g_array_index(table, Knob, i);
        if (knob_is_family(knob))
            g_ptr_array_add(families, knob);
        else
            g_hash_table_insert(by_name, (char *)knob->name, knob);
    }
}

static void need_table(void)
{
    static gsize built;
    if (g_once_init_enter(&built)) {
        build_table();
        g_once_init_leave(&built, 1);
    }
}

const Knob *knob_table(size_t *count)
{
    need_table();
    *count = table->len;
    return &g_array_index(table, Knob, 0);
}

bool knob_is_family(const Knob *knob)
{
    return strchr(knob->name, '<') != NULL;
}

size_t knob_prefix_length(const Knob *knob)
{
    return strcspn(knob->name, "<");
}

const char *knob_suffix(const Knob *knob)
{
    const char *close = strchr(knob->name, '>');
    return close ? close + 1 : "";
}

const Knob *knob_find(const char *name)
{
    need_table();
    const Knob *best = g_hash_table_lookup(by_name, name);
    if (best != NULL)
        return best;
    size_t length = strlen(name);
    size_t most_spelled = 0;
    for (guint i = 0; i < families->len; i++) {
        const Knob *family = families->pdata[i];
        size_t prefix = knob_prefix_length(family);
        const char *suffix = knob_suffix(family);
        size_t spelled = prefix + strlen(suffix);
        if (spelled > most_spelled && spelled < length &&
            g_ascii_strncasecmp(name, family->name, prefix) == 0 &&
            macro_name_equal(name + length - strlen(suffix), suffix)) {
            best = family;
            most_spelled = spelled;
        }
    }
    return best;
}

void knob_suggest(Suggestion *suggestion)
{
    size_t count = 0;
    const Knob *knobs = knob_table(&count);
    for (size_t i = 0; i < count; i++)
        if (!knob_is_family(&knobs[i]))
            suggestion_offer(suggestion, knobs[i].name);
}

const char *knob_type_name(KnobType type)
{
    static const char *const names[] = {
        [KNOB_STRING] = "string", [KNOB_LIST] = "list",       [KNOB_BOOLEAN] = "boolean",
        [KNOB_NUMBER] = "number", [KNOB_EXPR] = "expression",
    };
    return names[type];
}
