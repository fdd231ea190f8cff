/* Replays Accountantnew.log, the negotiator's journal, and gives an Accounting ad for each customer.
 *
 * A line is `OPERATION KEY ARGUMENTS`. A transaction that the log does not finish is left out. */
#include "classad/formats/stream.h"

#include <string.h>

#define CUSTOMER "Customer."
#define RESOURCE "Resource."
#define ACCOUNTANT "Accountant."

typedef enum {
    LOG_CREATE = 101,
    LOG_DESTROY,
    LOG_SET,
    LOG_DELETE,
    LOG_BEGIN,
    LOG_COMMIT,
    LOG_SEQUENCE,
} Operation;

typedef struct {
    AdBuilder *attributes;
    size_t line;
    int64_t slots; /* of a customer: what the resources say that it holds */
    double weight;
} LogRecord;

typedef struct {
    const char *source;
    GHashTable *records; /* by key */
    GPtrArray *pending;  /* the lines of an open transaction, or NULL */
    size_t pending_line; /* of the first of them */
} Replay;

static void record_free(gpointer record)
{
    ad_builder_free(((LogRecord *)record)->attributes);
    g_free(record);
}

static int operation_of(const char *text, const char *end)
{
    if (end - text < 3 || !starts_with(text, end, "10") || (end - text > 3 && !g_ascii_isspace(text[3])))
        return -1;
    int operation = 100 + g_ascii_digit_value(text[2]);
    return operation >= LOG_CREATE && operation <= LOG_SEQUENCE ? operation : -1;
}

bool accountant_log_starts(const char *text, const char *end)
{
    return operation_of(text, end) >= 0;
}

static char *next_word(char **text)
{
    char *word = *text + strspn(*text, " \t"), *end = word + strcspn(word, " \t");
    *text = end + (*end != '\0');
    *end = '\0';
    return word;
}

static bool apply(Replay *replay, char *text, size_t line, GError **error)
{
    int operation = operation_of(text, text + strlen(text));
    char *rest = text;
    if (*next_word(&rest) == '\0' || operation == LOG_SEQUENCE)
        return true;
    char *key = next_word(&rest), *name = next_word(&rest);
    if (operation < 0 || *key == '\0' || (operation >= LOG_SET && *name == '\0')) {
        g_set_error(error, CLASSAD_ERROR, CLASSAD_ERROR_SYNTAX,
                    "%s:%zu:1: syntax error: this is not a record of an accountant's log", replay->source,
                    line);
        return false;
    }
    LogRecord *record = g_hash_table_lookup(replay->records, key);
    if (operation == LOG_CREATE && record == NULL) {
        LogRecord fresh = {.attributes = ad_builder_new(NULL), .line = line};
        g_hash_table_insert(replay->records, g_strdup(key), g_memdup2(&fresh, sizeof fresh));
    } else if (operation == LOG_DESTROY) {
        g_hash_table_remove(replay->records, key);
    } else if (operation >= LOG_SET && record != NULL) {
        size_t offset = 0;
        const Expr *value = NULL;
        if (operation == LOG_SET &&
            (value = expr_parse(rest, strlen(rest), SYNTAX_OLD, &offset, error)) == NULL) {
            g_prefix_error(error, "%s:%zu:%zu: ", replay->source, line, rest - text + offset + 1);
            return false;
        }
        const Name *attribute = name_intern(name, strlen(name));
        ad_builder_take(record->attributes, attribute, value);
        name_unref(attribute);
    }
    return true;
}

static bool take_line(Replay *replay, const char *start, const char *end, size_t line, GError **error)
{
    g_autofree char *text = g_strstrip(g_strndup(start, end - start));
    int operation = operation_of(text, text + strlen(text));
    if (operation != LOG_BEGIN && operation != LOG_COMMIT) {
        if (replay->pending == NULL)
            return apply(replay, text, line, error);
        g_ptr_array_add(replay->pending, g_steal_pointer(&text));
        return true;
    }
    g_autoptr(GPtrArray) pending = g_steal_pointer(&replay->pending);
    if (operation == LOG_BEGIN) {
        replay->pending = g_ptr_array_new_with_free_func(g_free);
        replay->pending_line = line + 1;
        return true;
    }
    for (guint i = 0; pending != NULL && i < pending->len; i++)
        if (!apply(replay, pending->pdata[i], replay->pending_line + i, error))
            return false;
    return true;
}

static bool replay_stream(Replay *replay, Stream *stream, GError **error)
{
    Scan *scan = &stream->scan;
    while (scan->cursor < scan->end || !scan->ended) {
        const char *end = memchr(scan->cursor, '\n', scan->end - scan->cursor);
        if (end == NULL ? !stream_refill(stream, error)
                        : !take_line(replay, scan->cursor, end, scan->line, error))
            return false;
        if (end != NULL)
            scan_move(scan, end + 1);
    }
    return true;
}

static Value literal_of(const LogRecord *record, const Name *name)
{
    const Expr *expr = record != NULL ? ad_builder_lookup(record->attributes, name) : NULL;
    return expr != NULL && expr_kind(expr) == EXPR_LITERAL ? expr_literal(expr) : VALUE_OF_UNDEFINED;
}

static void charge_resource(gpointer key, gpointer resource, gpointer records)
{
    Value user = literal_of(resource, NAME("RemoteUser"));
    if (!g_str_has_prefix(key, RESOURCE) || user.type != VALUE_STRING)
        return;
    g_autofree char *customer_key = g_strconcat(CUSTOMER, user.string, NULL);
    LogRecord *customer = g_hash_table_lookup(records, customer_key);
    double weight = 1;
    value_to_number(literal_of(resource, NAME("SlotWeight")), &weight);
    if (customer != NULL) {
        customer->slots++;
        customer->weight += weight;
    }
}

/* The log's Priority is the real one, where an Accounting ad's is multiplied by the factor. */
static const Ad *account_of(LogRecord *record, const char *name, Value updated)
{
    double real = 0.5, factor = 0;
    value_to_number(literal_of(record, NAME("Priority")), &real);
    value_to_number(literal_of(record, NAME("PriorityFactor")), &factor);
    AdBuilder *ad = g_steal_pointer(&record->attributes);
    ad_builder_set_string(ad, NAME("MyType"), "Accounting");
    ad_builder_set_string(ad, NAME("Name"), name);
    ad_builder_set(ad, NAME("IsAccountingGroup"), value_boolean(strchr(name, '@') == NULL));
    ad_builder_set(ad, NAME("RealPriority"), value_real(real));
    ad_builder_take(ad, NAME("Priority"), factor > 0 ? expr_from_value(value_real(real * factor)) : NULL);
    if (factor <= 0)
        ad_builder_remove(ad, NAME("PriorityFactor"));
    if (record->slots > 0) {
        ad_builder_set(ad, NAME("ResourcesUsed"), value_integer(record->slots));
        ad_builder_set(ad, NAME("WeightedResourcesUsed"), value_real(record->weight));
    }
    if (updated.type == VALUE_INTEGER)
        ad_builder_set(ad, NAME("LastUpdate"), updated);
    return ad_builder_end(ad);
}

static bool deliver_accounts(GHashTable *records, const TextSource *source, AdSink sink, void *data,
                             GError **error)
{
    g_hash_table_foreach(records, charge_resource, records);
    Value updated = literal_of(g_hash_table_lookup(records, ACCOUNTANT), NAME("LastUpdateTime"));
    g_autoptr(GList) keys = g_list_sort(g_hash_table_get_keys(records), (GCompareFunc)strcmp);
    for (const GList *item = keys; item != NULL; item = item->next) {
        const char *key = item->data;
        LogRecord *record = g_hash_table_lookup(records, key);
        if (g_str_has_prefix(key, CUSTOMER) &&
            !source_deliver(source, account_of(record, key + strlen(CUSTOMER), updated), record->line, sink,
                            data, error))
            return false;
    }
    return true;
}

bool accountant_log_read(Stream *stream, AdSink sink, void *data, GError **error)
{
    g_autoptr(GHashTable) records = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, record_free);
    Replay replay = {.source = stream->source.name, .records = records};
    bool replayed = replay_stream(&replay, stream, error);
    g_clear_pointer(&replay.pending, g_ptr_array_unref);
    return replayed && deliver_accounts(records, &stream->source, sink, data, error);
}
