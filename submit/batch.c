/* The steps of one queue statement, and which of them each job must take again. */
#include "submit/job-maker.h"

#include <string.h>

typedef struct {
    void (*plain)(JobMaker *maker);
    void (*for_macro)(JobMaker *maker, const Macro *macro);
    const Macro *macro;
    size_t command; /* if there is no function */
    bool affects_requirements;
} MakerStep;

/* In order, after the +Name attributes and the plain commands. */
static const MakerStep SPECIAL_STEPS[] = {
    {.plain = step_universe, .affects_requirements = true},
    {.plain = step_folder},
    {.plain = step_files, .affects_requirements = true},
    {.plain = step_output},
    {.plain = step_arguments},
    {.plain = step_environment},
    {.plain = step_requests, .affects_requirements = true},
    {.plain = step_gpus, .affects_requirements = true},
    {.plain = step_cuda, .affects_requirements = true},
    {.plain = step_deferral, .affects_requirements = true},
    {.plain = step_checkpoints, .affects_requirements = true},
    {.plain = step_lease},
    {.plain = step_retries},
    {.plain = step_accounting},
    {.plain = step_limits},
    {.plain = step_state},
    {.plain = step_parallel},
    {.plain = step_requirements},
};

struct QueueBatch {
    JobMaker *maker;
    GArray *steps; /* all of them, and after the first job those that vary */
    const Ad *base;
    GPtrArray *changeable; /* the keys of maker->changeable */
};

static const char *after_prefix(const char *name, const char *prefix)
{
    return g_ascii_strncasecmp(name, prefix, strlen(prefix)) == 0 ? name + strlen(prefix) : NULL;
}

static void step_attribute(JobMaker *maker, const Macro *macro)
{
    const Name *name = name_permanent(after_prefix(macro->name, "MY."));
    const char *text = MAKER_TEXT(maker, macro->name);
    const Expr *expr = maker_parse(maker, text != NULL ? text : "undefined");
    /* This is how a description leaves the owner to the queue. */
    if (!name_equal(name, NAME("Owner")) || expr != expr_from_value(VALUE_OF_UNDEFINED))
        maker_force(maker, name, expr);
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

static void add_request(JobMaker *maker, const char *resource)
{
    g_autofree char *text = g_strconcat("Request", resource, NULL);
    const Name *name = name_permanent(text);
    guint place = 0;
    while (place < maker->requests->len &&
           g_ascii_strcasecmp(((const Name *)maker->requests->pdata[place])->text, text) < 0)
        place++;
    if (place == maker->requests->len || !name_equal(maker->requests->pdata[place], name))
        g_ptr_array_insert(maker->requests, (gint)place, (void *)name);
}

static void add_macro_step(QueueBatch *batch, const Macro *macro)
{
    const char *attribute = after_prefix(macro->name, "MY.");
    const char *resource =
        attribute != NULL ? after_prefix(attribute, "Request") : after_prefix(macro->name, "request_");
    bool is_request = is_custom_resource(resource) && (attribute != NULL || !is_misspelt_request(resource));
    if (is_request)
        add_request(batch->maker, resource);
    if (attribute != NULL)
        g_hash_table_add(batch->maker->forced, (void *)name_permanent(attribute)->key);
    MakerStep step = {.for_macro = attribute != NULL ? step_attribute : step_custom_request,
                      .macro = macro,
                      .affects_requirements = resource != NULL};
    if (attribute != NULL || is_request)
        g_array_append_val(batch->steps, step);
}

QueueBatch *batch_begin(JobMaker *maker, const char *const *variables)
{
    QueueBatch *batch = g_new(QueueBatch, 1);
    *batch = (QueueBatch){maker, g_array_new(FALSE, FALSE, sizeof(MakerStep)), NULL, g_ptr_array_new()};
    maker->variables = variables;
    maker->serial = 0;
    g_hash_table_remove_all(maker->variation);
    g_hash_table_remove_all(maker->forced);
    g_hash_table_remove_all(maker->changeable);
    g_ptr_array_set_size(maker->requests, 0);
    add_request(maker, "GPUs");
    for (size_t i = 0; i < macros_count(maker->macros); i++)
        add_macro_step(batch, macros_at(maker->macros, i));
    for (size_t i = 0; i < plain_command_count(); i++)
        g_array_append_vals(batch->steps, &(MakerStep){.command = i}, 1);
    g_array_append_vals(batch->steps, SPECIAL_STEPS, G_N_ELEMENTS(SPECIAL_STEPS));
    return batch;
}

void batch_end(QueueBatch *batch)
{
    batch->maker->variables = NULL;
    g_array_unref(batch->steps);
    g_ptr_array_unref(batch->changeable);
    ad_unref(batch->base);
    g_free(batch);
}

static void take_step(JobMaker *maker, const MakerStep *step)
{
    maker->command = NULL;
    if (step->plain != NULL)
        step->plain(maker);
    else if (step->for_macro != NULL)
        step->for_macro(maker, step->macro);
    else
        step_plain_command(maker, step->command);
}

static void make_base(QueueBatch *batch)
{
    JobMaker *maker = batch->maker;
    maker->ad = ad_builder_new(NULL);
    guint kept = 0;
    bool requirements_vary = false;
    for (guint i = 0; i < batch->steps->len; i++) {
        MakerStep step = g_array_index(batch->steps, MakerStep, i);
        maker->varies = requirements_vary && step.plain == step_requirements;
        g_ptr_array_set_size(maker->written, 0);
        take_step(maker, &step);
        if (!maker->varies)
            continue;
        requirements_vary |= step.affects_requirements;
        g_array_index(batch->steps, MakerStep, kept++) = step;
        for (guint n = 0; n < maker->written->len; n++)
            if (g_hash_table_insert(maker->changeable, maker->written->pdata[n], GSIZE_TO_POINTER(1)))
                g_ptr_array_add(batch->changeable, maker->written->pdata[n]);
    }
    g_array_set_size(batch->steps, kept);
    batch->base = ad_builder_end(maker->ad);
}

static void make_differences(QueueBatch *batch)
{
    JobMaker *maker = batch->maker;
    for (guint i = 0; i < batch->steps->len; i++)
        take_step(maker, &g_array_index(batch->steps, MakerStep, i));
    for (guint i = 0; i < batch->changeable->len; i++)
        if (maker_attribute(maker, batch->changeable->pdata[i]) == NULL)
            ad_builder_remove(maker->ad, batch->changeable->pdata[i]);
}

const Ad *batch_make_job(QueueBatch *batch, int64_t proc)
{
    JobMaker *maker = batch->maker;
    if (++maker->serial == 1)
        make_base(batch);
    maker->ad = ad_builder_new(batch->base);
    if (maker->serial > 1)
        make_differences(batch);
    ad_builder_set(maker->ad, NAME("ProcId"), value_integer(proc));
    g_ptr_array_set_size(maker->scratch, 0);
    g_autoptr(ConstAd) job = ad_builder_end(g_steal_pointer(&maker->ad));
    return maker->failure == NULL ? g_steal_pointer(&job) : NULL;
}
