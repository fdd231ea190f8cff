#include "tools/negotiate/print.h"
#include "tools/output/output.h"
#include "tools/output/terminal.h"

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
