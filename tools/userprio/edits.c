/* The edits of haggle userprio: sent to a live pool, or made on a copy of a file's accounts. */
#include "classad/formats/writer.h"
#include "collector/rpc/client.h"
#include "tools/command/command.h"
#include "tools/listing/fields.h"
#include "tools/output/output.h"
#include "tools/userprio/userprio.h"

#include <math.h>
#include <string.h>

enum {
    EDIT_COUNT = EDIT_DELETE + 1
};

static char **names[EDIT_COUNT];
static gboolean resets_all;

#define EDIT_OPTION(name, edit, help, argument)                             \
    {                                                                       \
        name, 0, 0, G_OPTION_ARG_STRING_ARRAY, &names[edit], help, argument \
    }

const GOptionEntry userprio_edit_options[] = {
    EDIT_OPTION("setfactor", EDIT_FACTOR, "Set the priority factor", "USER N"),
    EDIT_OPTION("setprio", EDIT_REAL_PRIORITY, "Set the real priority", "USER N"),
    EDIT_OPTION("setceiling", EDIT_CEILING, "Set the most weight that it may hold; -1 for no limit",
                "USER N"),
    EDIT_OPTION("setfloor", EDIT_FLOOR, "Set the weight that it gets before fair share", "USER N"),
    EDIT_OPTION("setaccum", EDIT_ACCUMULATED_USAGE, "Set the accumulated usage", "USER SECONDS"),
    EDIT_OPTION("setbegin", EDIT_FIRST_USAGE, "Set the time of first use", "USER EPOCH"),
    EDIT_OPTION("setlast", EDIT_LAST_USAGE, "Set the time of last use", "USER EPOCH"),
    EDIT_OPTION("resetusage", EDIT_RESET_USAGE, "Reset the accumulated usage", "USER"),
    {"resetall", 0, 0, G_OPTION_ARG_NONE, &resets_all, "Reset everyone's accumulated usage", NULL},
    EDIT_OPTION("delete", EDIT_DELETE, "Delete the account", "USER"),
    G_OPTION_ENTRY_NULL,
};

static const struct {
    Haggle__EditAccount__Edit request;
    const char *subject; /* as condor_userprio words it */
    const char *outcome; /* NULL if it sets a figure */
    int decimals;
} edits[EDIT_COUNT] = {
    [EDIT_FACTOR] = {HAGGLE__EDIT_ACCOUNT__EDIT__SET_FACTOR, "priority factor of", NULL, 6},
    [EDIT_REAL_PRIORITY] = {HAGGLE__EDIT_ACCOUNT__EDIT__SET_PRIORITY, "priority of", NULL, 6},
    [EDIT_CEILING] = {HAGGLE__EDIT_ACCOUNT__EDIT__SET_CEILING, "ceiling of", NULL, 0},
    [EDIT_FLOOR] = {HAGGLE__EDIT_ACCOUNT__EDIT__SET_FLOOR, "floor of", NULL, 0},
    [EDIT_ACCUMULATED_USAGE] = {HAGGLE__EDIT_ACCOUNT__EDIT__SET_ACCUMULATED, "Accumulated Usage of", NULL, 6},
    [EDIT_FIRST_USAGE] = {HAGGLE__EDIT_ACCOUNT__EDIT__SET_BEGIN, "Begin Usage Time of", NULL, 0},
    [EDIT_LAST_USAGE] = {HAGGLE__EDIT_ACCOUNT__EDIT__SET_LAST, "Last Usage Time of", NULL, 0},
    [EDIT_RESET_USAGE] = {HAGGLE__EDIT_ACCOUNT__EDIT__RESET_USAGE, "accumulated usage of", "reset", 0},
    [EDIT_RESET_ALL] = {HAGGLE__EDIT_ACCOUNT__EDIT__RESET_ALL, "accumulated usage", "reset for all users", 0},
    [EDIT_DELETE] = {HAGGLE__EDIT_ACCOUNT__EDIT__DELETE, "accountant record named", "deleted", 0},
};

typedef struct {
    AccountEdit kind;
    const char *name;
    double value;
} Edit;

/* How many edits the options ask for, and the last of them. */
static unsigned count_edits(Edit *edit)
{
    unsigned count = resets_all;
    *edit = (Edit){EDIT_RESET_ALL, "", 0};
    for (AccountEdit kind = 0; kind <= EDIT_DELETE; kind++) {
        if (names[kind] == NULL)
            continue;
        count += g_strv_length(names[kind]);
        *edit = (Edit){kind, *names[kind], 0};
    }
    return count;
}

bool userprio_edit_is_asked(void)
{
    Edit edit;
    return count_edits(&edit) > 0;
}

static bool read_edit(Edit *edit, char **operands, int count, GError **error)
{
    if (count_edits(edit) > 1)
        return usage_error(error, "make one edit at a time");
    int wanted = edits[edit->kind].outcome == NULL;
    if (count > wanted)
        return usage_error(error, "unexpected argument '%s'", operands[wanted]);
    if (count < wanted)
        return usage_error(error, "a number must follow '%s'", edit->name);
    if (wanted == 0)
        return true;
    char *end = NULL;
    edit->value = g_ascii_strtod(*operands, &end);
    return (end != *operands && *end == '\0' && isfinite(edit->value)) ||
           usage_error(error, "'%s' is not a number", *operands);
}

/* Setting a figure opens an account, so a slip in the name would otherwise pass for success. */
static bool check_name(const Inquiry *inquiry, const Edit *edit, GError **error)
{
    const Negotiation *negotiation = inquiry->negotiation;
    if (edit->kind == EDIT_RESET_ALL || ledger_find(negotiation->ledger, edit->name) != NULL ||
        group_tree_find(negotiation->policy->groups, edit->name) != NULL)
        return true;
    g_autofree char *hint = userprio_hint(inquiry, edit->name);
    if (strchr(edit->name, '@') == NULL)
        g_set_error(error, REPORT_ERROR, 0, "%s is no group, and a submitter's name has @DOMAIN%s",
                    edit->name, hint);
    else if (edits[edit->kind].outcome != NULL)
        g_set_error(error, REPORT_ERROR, 0, "there is no account %s%s", edit->name, hint);
    else
        output_warning("%s had no account until now%s", edit->name, hint);
    return *error == NULL;
}

static bool edit_pool(const Edit *edit, GError **error)
{
    Haggle__EditAccount request = HAGGLE__EDIT_ACCOUNT__INIT;
    request.edit = edits[edit->kind].request;
    request.name = (char *)edit->name;
    request.value = edit->value;
    g_autoptr(Client) client = client_connect(snapshot_home(), error);
    g_autoptr(Haggle__Reply) reply = client != NULL ? client_call(client, &request.base, error) : NULL;
    if (reply == NULL)
        return false;
    const char *outcome = edits[edit->kind].outcome;
    int decimals = edit->value == floor(edit->value) ? edits[edit->kind].decimals : 6;
    output_safe_printf("The %s%s%s was ", edits[edit->kind].subject, *edit->name ? " " : "", edit->name);
    if (outcome != NULL)
        output_printf("%s\n", outcome);
    else
        output_printf("set to %.*f\n", decimals, edit->value);
    return true;
}

static bool edit_copy(const Inquiry *inquiry, const Edit *edit, GError **error)
{
    const Negotiation *negotiation = inquiry->negotiation;
    /* At the file's own time, so that nothing but the edit differs. */
    int64_t updated = ledger_updated(negotiation->ledger);
    if (!ledger_edit(negotiation->ledger, negotiation->policy, edit->name, edit->kind, edit->value,
                     updated > 0 ? updated : inquiry->snapshot->now, error))
        return false;
    g_autoptr(GPtrArray) ads = ledger_to_ads(negotiation->ledger);
    g_autoptr(GString) out = g_string_new(NULL);
    AdWriter *writer = ad_writer_new(AD_FORMAT_LONG, out);
    for (guint i = 0; i < ads->len; i++)
        ad_writer_add(writer, ads->pdata[i]);
    ad_writer_end(writer);
    listing_drain(out, true);
    output_flush();
    output_warning("these are the accounts after the edit; the file is unchanged");
    return true;
}

bool userprio_edit(char **operands, int count, GError **error)
{
    Edit edit;
    if (!read_edit(&edit, operands, count, error))
        return false;
    bool in_file = snapshot_in_files() & SNAPSHOT_ACCOUNTS;
    if (!in_file && !snapshot_is_live())
        return usage_error(error, "an edit goes to Haggle's own pool or to a copy of --userprio FILE; for an "
                                  "HTCondor pool, use condor_userprio");
    const Inquiry *inquiry = inquiry_open(SNAPSHOT_ACCOUNTS | SNAPSHOT_CONFIG, error);
    if (inquiry == NULL || !check_name(inquiry, &edit, error))
        return false;
    return in_file ? edit_copy(inquiry, &edit, error) : edit_pool(&edit, error);
}
