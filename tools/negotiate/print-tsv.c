#include "tools/negotiate/print.h"
#include "tools/output/output.h"
#include "tools/output/terminal.h"

/* printf() would be most of the time that it takes to list a large queue. */
static void append_integer(GString *out, int64_t number)
{
    char digits[24];
    char *end = digits + sizeof digits, *start = end;
    uint64_t rest = number < 0 ? -(uint64_t)number : (uint64_t)number;
    do
        *--start = (char)('0' + rest % 10);
    while ((rest /= 10) != 0);
    if (number < 0)
        *--start = '-';
    g_string_append_len(out, start, end - start);
}

void job_id_append(GString *out, const Job *job)
{
    append_integer(out, job->cluster);
    g_string_append_c(out, '.');
    append_integer(out, job->proc);
}

void result_print_tsv(const CycleResult *result)
{
    g_autoptr(GString) out = g_string_new(NULL);
    for (const Match *match = result->matches; match < result->matches + result->match_count; match++) {
        const char *fields[] = {match->slot->name, match->submitter->name,
                                match->preempted != NULL ? match->preempted->name : "-"};
        job_id_append(out, match->job);
        for (size_t i = 0; i < G_N_ELEMENTS(fields); i++) {
            g_string_append_c(out, '\t');
            terminal_append(out, fields[i]);
        }
        g_string_append_c(out, '\n');
    }
    output_drain(out);
}
