#include "tools/source/htcondor-daemons.h"

#include "classad/literal.h"
#include "htcondor/cedar/query.h"

enum {
    /* A report can do without the answer, and a firewall often stands before a startd. */
    KNOB_TIMEOUT = 3,
};

static void schedd_queue_clear(void *data)
{
    ScheddQueue *queue = data;
    ad_unref(queue->ad);
    g_ptr_array_unref(queue->jobs);
}

HTCondorDaemons *htcondor_daemons_new(Security *security, GStrv collectors)
{
    HTCondorDaemons *daemons = g_new(HTCondorDaemons, 1);
    *daemons = (HTCondorDaemons){.submitters = ad_array_new(),
                                 .schedds = g_array_new(FALSE, FALSE, sizeof(ScheddQueue)),
                                 .security = g_atomic_rc_box_acquire(security),
                                 .collectors = g_strdupv(collectors)};
    g_array_set_clear_func(daemons->schedds, schedd_queue_clear);
    return daemons;
}

void htcondor_daemons_free(HTCondorDaemons *daemons)
{
    if (daemons == NULL)
        return;
    ad_unref(daemons->negotiator);
    g_ptr_array_unref(daemons->submitters);
    g_array_unref(daemons->schedds);
    security_unref(daemons->security);
    g_strfreev(daemons->collectors);
    g_free(daemons);
}

void htcondor_daemons_add_schedd(HTCondorDaemons *daemons, const Ad *schedd, const GPtrArray *jobs)
{
    ScheddQueue queue = {ad_ref(schedd), g_ptr_array_sized_new(jobs->len)};
    g_ptr_array_extend(queue.jobs, (GPtrArray *)jobs, NULL, NULL);
    g_array_append_val(daemons->schedds, queue);
}

typedef struct {
    const Security *security;
    const char *knob;
    char *value;
} KnobQuestion;

static bool ask_for_knob(const Callee *daemon, void *data, GError **error)
{
    KnobQuestion *question = data;
    question->value = cedar_query_knob(question->security, daemon, question->knob, error);
    return question->value != NULL;
}

char *htcondor_daemons_ask_knob(const HTCondorDaemons *daemons, const Ad *sender, const char *knob)
{
    KnobQuestion question = {daemons->security, knob, NULL};
    if (sender != NULL)
        ask_for_knob(&(Callee){.address = literal_text(sender, NAME("MyAddress")), .timeout = KNOB_TIMEOUT},
                     &question, NULL);
    else
        cedar_ask_collectors(daemons->collectors, KNOB_TIMEOUT, ask_for_knob, &question, NULL);
    return question.value;
}
