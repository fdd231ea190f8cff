#include "simulator/outcome.h"

#include <string.h>

/* Every row starts with its name, whose text follows the row. */
static size_t row_size(OutcomeList list)
{
    return list < LIST_RESOURCES ? sizeof(JobStats) : sizeof(Amount);
}

static const char *row_name(const void *row)
{
    return *(const char *const *)row;
}

Outcome *outcome_new(void)
{
    Outcome *outcome = g_new0(Outcome, 1);
    for (int list = 0; list < LIST_COUNT; list++)
        outcome->lists[list] = g_ptr_array_new_with_free_func(g_free);
    return outcome;
}

void outcome_free(Outcome *outcome)
{
    for (int list = 0; outcome != NULL && list < LIST_COUNT; list++)
        g_ptr_array_unref(outcome->lists[list]);
    g_free(outcome);
}

void *outcome_add(Outcome *outcome, OutcomeList list, const char *name)
{
    char *row = g_malloc0(row_size(list) + strlen(name) + 1);
    stpcpy(row + row_size(list), name);
    *(const char **)(void *)row = row + row_size(list);
    g_ptr_array_add(outcome->lists[list], row);
    return row;
}

GHashTable *outcome_index(const Outcome *outcome, OutcomeList list)
{
    GHashTable *index = g_hash_table_new(g_str_hash, g_str_equal);
    const GPtrArray *rows = outcome->lists[list];
    for (guint i = 0; i < rows->len; i++)
        g_hash_table_insert(index, (void *)row_name(rows->pdata[i]), rows->pdata[i]);
    return index;
}

bool outcome_send(const Outcome *outcome, FILE *stream)
{
    bool sent = fwrite(&outcome->totals, sizeof(Totals), 1, stream) == 1;
    for (int list = 0; list < LIST_COUNT; list++) {
        const GPtrArray *rows = outcome->lists[list];
        sent &= fwrite(&rows->len, sizeof rows->len, 1, stream) == 1;
        for (guint i = 0; i < rows->len; i++) {
            size_t size = row_size(list) + strlen(row_name(rows->pdata[i])) + 1;
            sent &=
                fwrite(&size, sizeof size, 1, stream) == 1 && fwrite(rows->pdata[i], size, 1, stream) == 1;
        }
    }
    return sent;
}

static bool receive_list(Outcome *outcome, OutcomeList list, FILE *stream)
{
    guint count = 0;
    if (fread(&count, sizeof count, 1, stream) != 1)
        return false;
    for (guint i = 0; i < count; i++) {
        size_t size = 0;
        if (fread(&size, sizeof size, 1, stream) != 1)
            return false;
        char *row = g_malloc(size);
        g_ptr_array_add(outcome->lists[list], row);
        if (fread(row, size, 1, stream) != 1)
            return false;
        *(const char **)(void *)row = row + row_size(list);
    }
    return true;
}

Outcome *outcome_receive(FILE *stream)
{
    g_autoptr(Outcome) outcome = outcome_new();
    bool received = fread(&outcome->totals, sizeof(Totals), 1, stream) == 1;
    for (int list = 0; received && list < LIST_COUNT; list++)
        received = receive_list(outcome, list, stream);
    return received ? g_steal_pointer(&outcome) : NULL;
}
