#include "htcondor/accountant-log.h"

#include "classad/literal.h"
#include "negotiator/accountant/leases.h"

#include <string.h>

/* An enclosure is a record that is made, filled and destroyed again, at the very end of the log:
 *
 *     101 Haggle * *
 *     103 Haggle Follows HASH      of all that comes before the record
 *     103 Haggle Text "BASE64"     as often as need be
 *     102 Haggle */
#define OPENING "101 Haggle * *\n"
#define PIECE "103 Haggle Text \""
#define CLOSING "102 Haggle\n"

enum {
    PIECE_BYTES = 3 * 16384,
};

static void export_figure(GString *log, const Account *account, const char *name, Value value)
{
    const char *const parts[] = {"103 Customer.", account->name, " ", name, " "};
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        g_string_append(log, parts[i]);
    value_print(log, value, SYNTAX_EXACT);
    g_string_append_c(log, '\n');
}

/* Nothing is in use, since HTCondor's negotiator counts the claimed slots in its first cycle. */
static void export_account(GString *log, const Account *account)
{
    g_string_append_printf(log, "101 Customer.%s * *\n", account->name);
    export_figure(log, account, "Priority", value_real(account->real_priority));
    export_figure(log, account, "PriorityFactor", value_real(account->factor));
    export_figure(log, account, "AccumulatedUsage", value_real(account->slot_seconds));
    export_figure(log, account, "WeightedAccumulatedUsage", value_real(account->weighted_seconds));
    export_figure(log, account, "BeginUsageTime", value_integer(account->first_usage));
    export_figure(log, account, "LastUsageTime", value_integer(account->last_usage));
    export_figure(log, account, "ResourcesUsed", value_integer(0));
    export_figure(log, account, "WeightedResourcesUsed", value_real(0));
    if (account->ceiling >= 0)
        export_figure(log, account, "Ceiling", value_truncated(account->ceiling));
    if (account->floor > 0)
        export_figure(log, account, "Floor", value_truncated(account->floor));
    for (LeaseKind kind = 0; kind < LEASE_KINDS; kind++) {
        const Lease *lease = &account->leases[kind];
        if (lease->expiration == 0)
            continue;
        export_figure(log, account, lease_terms[kind].expiration, value_integer(lease->expiration));
        export_figure(log, account, lease_terms[kind].prior,
                      kind == LEASE_FACTOR ? value_real(lease->prior) : value_truncated(lease->prior));
    }
}

GString *accountant_log_new(const Ledger *ledger, bool warns)
{
    GString *log = g_string_new(NULL);
    g_string_printf(log,
                    "107 1 CreationTimestamp %" G_GINT64_FORMAT "\n101 Accountant. * *\n"
                    "103 Accountant. LastUpdateTime %" G_GINT64_FORMAT "\n",
                    ledger_updated(ledger), ledger_updated(ledger));
    const GPtrArray *accounts = ledger_accounts(ledger);
    for (guint i = 0; i < accounts->len; i++) {
        const Account *account = accounts->pdata[i];
        if (strpbrk(account->name, " \t\r\n\v\f") == NULL)
            export_account(log, account);
        else if (warns)
            g_warning("the account \"%s\" is left out: HTCondor cannot keep a name with spaces",
                      account->name);
    }
    return log;
}

static char *opening_after(const char *log, size_t length)
{
    g_autoptr(GBytes) before = g_bytes_new_static(log, length);
    return g_strdup_printf(OPENING "103 Haggle Follows %u\n", g_bytes_hash(before));
}

void accountant_log_enclose(GString *log, const GString *text)
{
    g_autofree char *opening = opening_after(log->str, log->len);
    g_string_append(log, opening);
    for (size_t done = 0; done < text->len; done += PIECE_BYTES) {
        g_autofree char *piece =
            g_base64_encode((const guchar *)text->str + done, MIN(text->len - done, PIECE_BYTES));
        g_string_append(g_string_append(g_string_append(log, PIECE), piece), "\"\n");
    }
    g_string_append(log, CLOSING);
}

GBytes *accountant_log_enclosure(const char *log, size_t length)
{
    const char *start = g_strrstr_len(log, (gssize)length, "\n" OPENING);
    if (start++ == NULL)
        return NULL;
    g_autofree char *opening = opening_after(log, start - log);
    if (!g_str_has_prefix(start, opening))
        return NULL;
    g_auto(GStrv) lines = g_strsplit(start + strlen(opening), "\n", -1);
    g_autoptr(GByteArray) text = g_byte_array_new();
    const char *rest = start + strlen(opening);
    for (char **line = lines; *line != NULL && line[1] != NULL && g_str_has_prefix(*line, PIECE); line++) {
        gsize size = 0;
        g_autofree guchar *piece = g_base64_decode(*line + strlen(PIECE), &size);
        g_byte_array_append(text, piece, (guint)size);
        rest += strlen(*line) + 1;
    }
    return g_str_equal(rest, CLOSING) ? g_byte_array_free_to_bytes(g_steal_pointer(&text)) : NULL;
}
