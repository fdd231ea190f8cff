/* The steps of one queue statement, and which of them each job must take again. */
#include "submit/job-maker.h"

#include <string.h>

typedef struct {
    void (*plain)(Draft *draft);
    void (*for_macro)(Draft *draft, const Macro *macro);
    const Macro *macro;
    size_t command; /* if there is no function */
    bool shapes_requirements;
} Step;

/* In order, after the +Name attributes and the plain commands. */
static const Step SPECIAL_STEPS[] = {
    {.plain = step_universe, .shapes_requirements = true},
    {.plain = step_folder},
    {.plain = step_files, .shapes_requirements = true},
    {.plain = step_output},
    {.plain = step_arguments},
    {.plain = step_environment},
    {.plain = step_requests, .shapes_requirements = true},
    {.plain = step_gpus, .shapes_requirements = true},
    {.plain = step_cuda, .shapes_requirements = true},
    {.plain = step_deferral, .shapes_requirements = true},
    {.plain = step_checkpoints, .shapes_requirements = true},
    {.plain = step_lease},
    {.plain = step_accounting},
    {.plain = step_limits},
    {.plain = step_state},
    {.plain = step_parallel},
    {.plain = step_requirements},
};

struct Batch {
    Draft *draft;
    GArray *steps; /* all of them, and after the first job those that vary */
    const Ad *base;
    GPtrArray *changeable; /* the keys of draft->changeable */
};

static const char *after_prefix(const char *name, const char *prefix)
{
    return g_ascii_strncasecmp(name, prefix, strlen(prefix)) == 0 ? name + strlen(prefix) : NULL;
}

static void step_attribute(Draft *draft, const Macro *macro)
{
    const Name *name = name_permanent(after_prefix(macro->name, "MY."));
    const char *text = DRAFT_TEXT(draft, macro->name);
    const Expr *expr = draft_parse(draft, text != NULL ? text : "undefined");
    /* This is how a description leaves the owner to the queue. */
    if (!name_equal(name, NAME("Owner")) || expr != expr_from_value(VALUE_OF_UNDEFINED))
        draft_force(draft, name, expr);
}

static bool is_custom_resource(const char *resource)
{
    return resource != NULL && strlen(resource) >= 2 && *resource != '_' &&
           strpbrk(resource, "./-") == NULL && !macro_name_equal(resource, "Cpus") &&
           !macro_name_equal(resource, "Memory") && !macro_name_equal(resource, "Disk") &&
           !macro_name_equal(resource, "GPUs");
}

/* Slips so common that condor_submit makes no resource of them. They are warned of as unknown commands. */
static bool is_misspelt_request(const char *resource)
{
    return macro_name_equal(resource, "cpu") || macro_name_equal(resource, "gpu") ||
           macro_name_equal(resource, "gpu_memory") || macro_name_equal(resource, "gpus_memory");
}

static void add_request(Draft *draft, const char *resource)
{
    g_autofree char *text = g_strconcat("Request", resource, NULL);
    const Name *name = name_permanent(text);
    guint place = 0;
    while (place < draft->requests->len &&
           g_ascii_strcasecmp(((const Name *)draft->requests->pdata[place])->text, text) < 0)
        place++;
    if (place == draft->requests->len || !name_equal(draft->requests->pdata[place], name))
        g_ptr_array_insert(draft->requests, (gint)place, (void *)name);
}

static void add_macro_step(Batch *batch, const Macro *macro)
{
    const char *attribute = after_prefix(macro->name, "MY.");
    const char *resource =
        attribute != NULL ? after_prefix(attribute, "Request") : after_prefix(macro->name, "request_");
    bool is_request = is_custom_resource(resource) && (attribute != NULL || !is_misspelt_request(resource));
    if (is_request)
        add_request(batch->draft, resource);
    if (attribute != NULL)
        g_hash_table_add(batch->draft->forced, (void *)name_permanent(attribute)->key);
    Step step = {.for_macro = attribute != NULL ? step_attribute : step_custom_request,
                 .macro = macro,
                 .shapes_requirements = resource != NULL};
    if (attribute != NULL || is_request)
        g_array_append_val(batch->steps, step);
}

Batch *batch_begin(Draft *draft, const char *const *variables)
{
    Batch *batch = g_new(Batch, 1);
    *batch = (Batch){draft, g_array_new(FALSE, FALSE, sizeof(Step)), NULL, g_ptr_array_new()};
    draft->variables = variables;
    draft->serial = 0;
    g_hash_table_remove_all(draft->variation);
    g_hash_table_remove_all(draft->forced);
    g_hash_table_remove_all(draft->changeable);
    g_ptr_array_set_size(draft->requests, 0);
    add_request(draft, "GPUs");
    for (size_t i = 0; i < macros_count(draft->macros); i++)
        add_macro_step(batch, macros_at(draft->macros, i));
    for (size_t i = 0; i < plain_command_count(); i++)
        g_array_append_vals(batch->steps, &(Step){.command = i}, 1);
    g_array_append_vals(batch->steps, SPECIAL_STEPS, G_N_ELEMENTS(SPECIAL_STEPS));
    return batch;
}

void batch_end(Batch *batch)
{
    batch->draft->variables = NULL;
    g_array_unref(batch->steps);
    g_ptr_array_unref(batch->changeable);
    ad_unref(batch->base);
    g_free(batch);
}

static void take_step(Draft *draft, const Step *step)
{
    draft->command = NULL;
    if (step->plain != NULL)
        step->plain(draft);
    else if (step->for_macro != NULL)
        step->for_macro(draft, step->macro);
    else
        step_plain_command(draft, step->command);
}

static void make_base(Batch *batch)
{
    Draft *draft = batch->draft;
    draft->builder = ad_builder_new(NULL);
    guint kept = 0;
    bool requirements_vary = false;
    for (guint i = 0; i < batch->steps->len; i++) {
        Step step = g_array_index(batch->steps, Step, i);
        draft->varies = requirements_vary && step.plain == step_requirements;
        g_ptr_array_set_size(draft->written, 0);
        take_step(draft, &step);
        if (!draft->varies)
            continue;
        requirements_vary |= step.shapes_requirements;
        g_array_index(batch->steps, Step, kept++) = step;
        for (guint n = 0; n < draft->written->len; n++)
            if (g_hash_table_insert(draft->changeable, draft->written->pdata[n], GSIZE_TO_POINTER(1)))
                g_ptr_array_add(batch->changeable, draft->written->pdata[n]);
    }
    g_array_set_size(batch->steps, kept);
    batch->base = ad_builder_end(draft->builder);
}

static void make_differences(Batch *batch)
{
    Draft *draft = batch->draft;
    for (guint i = 0; i < batch->steps->len; i++)
        take_step(draft, &g_array_index(batch->steps, Step, i));
    for (guint i = 0; i < batch->changeable->len; i++)
        if (draft_attribute(draft, batch->changeable->pdata[i]) == NULL)
            ad_builder_remove(draft->builder, batch->changeable->pdata[i]);
}

const Ad *batch_make_job(Batch *batch, int64_t proc)
{
    Draft *draft = batch->draft;
    if (++draft->serial == 1)
        make_base(batch);
    draft->builder = ad_builder_new(batch->base);
    if (draft->serial > 1)
        make_differences(batch);
    ad_builder_set(draft->builder, NAME("ProcId"), value_integer(proc));
    g_ptr_array_set_size(draft->scratch, 0);
    g_autoptr(ConstAd) job = ad_builder_end(g_steal_pointer(&draft->builder));
    return draft->failure == NULL ? g_steal_pointer(&job) : NULL;
}
