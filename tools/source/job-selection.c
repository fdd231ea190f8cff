#include "tools/source/job-selection.h"

#include "tools/command/command.h"

static GStrv constraints;
static gboolean all;

const GOptionEntry job_selection_options[] = {
    {"constraint", 0, 0, G_OPTION_ARG_STRING_ARRAY, &constraints, "Only jobs for which this is true", "EXPR"},
    {"all", 0, 0, G_OPTION_ARG_NONE, &all, "All your jobs, or everyone's for an administrator", NULL},
    G_OPTION_ENTRY_NULL,
};

bool job_selection_by_option(void)
{
    return constraints != NULL || all;
}

bool job_id_parse(const char *word, JobId *id)
{
    g_auto(GStrv) parts = g_strsplit(word, ".", 2);
    *id = (JobId){.proc = -1};
    return parts[0] != NULL && g_ascii_string_to_signed(parts[0], 10, 0, G_MAXINT64, &id->cluster, NULL) &&
           (parts[1] == NULL || g_ascii_string_to_signed(parts[1], 10, 0, G_MAXINT64, &id->proc, NULL));
}

static bool add_operand(Haggle__Selection *selection, char *word, GError **error)
{
    JobId id;
    if (job_id_parse(word, &id)) {
        Haggle__Selection__Id message = HAGGLE__SELECTION__ID__INIT;
        message.cluster = id.cluster;
        message.proc = id.proc;
        selection->ids[selection->n_ids++] = g_memdup2(&message, sizeof message);
    } else if (word[strspn(word, G_CSET_DIGITS ".,-+ ")] == '\0') {
        return usage_error(error, "'%s' is not a job id, such as 12.0, or a cluster, such as 12", word);
    } else {
        selection->owners[selection->n_owners++] = word;
    }
    return true;
}

/* Each is parsed alone, so that a blank one cannot come to mean every job. */
static char *join_constraints(GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (char **source = constraints; source != NULL && *source != NULL; source++) {
        g_autoptr(GError) cause = NULL;
        g_autoptr(ConstExpr) expr = expr_parse(*source, strlen(*source), SYNTAX_OLD, NULL, &cause);
        if (expr == NULL) {
            usage_error(error, "-constraint '%s': %s", *source, cause->message);
            return NULL;
        }
        g_string_append(text, text->len > 0 ? " && (" : "(");
        expr_print(text, expr, SYNTAX_EXACT);
        g_string_append_c(text, ')');
    }
    return g_strdup(text->str);
}

JobSelection *job_selection_new(char **operands, int count, GError **error)
{
    g_autoptr(JobSelection) named = g_new(JobSelection, 1);
    *named = (JobSelection){HAGGLE__SELECTION__INIT, all};
    Haggle__Selection *selection = &named->selection;
    selection->ids = g_new(Haggle__Selection__Id *, count);
    selection->owners = g_new(char *, count);
    selection->constraint = join_constraints(error);
    if (selection->constraint == NULL)
        return NULL;
    if (all && count > 0) {
        usage_error(error, "-all does not go with '%s'", operands[0]);
        return NULL;
    }
    for (int i = 0; i < count; i++)
        if (!add_operand(selection, operands[i], error))
            return NULL;
    return g_steal_pointer(&named);
}

void job_selection_free(JobSelection *named)
{
    for (size_t i = 0; i < named->selection.n_ids; i++)
        g_free(named->selection.ids[i]);
    g_free(named->selection.ids);
    g_free(named->selection.owners);
    g_free(named->selection.constraint);
    g_free(named);
}

bool job_selection_is_empty(const JobSelection *named)
{
    const Haggle__Selection *selection = &named->selection;
    return selection->n_ids == 0 && selection->n_owners == 0 && *selection->constraint == '\0' && !named->all;
}
