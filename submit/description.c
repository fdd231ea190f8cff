/* Reading a description: its statements, and the macros that submit itself defines. */
#include "submit/distribution.h"
#include "submit/job-maker.h"
#include "submit/queue.h"
#include "submit/unkept.h"
#include "submit/unsupported.h"

#include <inttypes.h>
#include <string.h>

typedef struct {
    JobMaker maker;
    MacroDialect dialect;
    const char *source;
    GPtrArray *jobs;
    GHashTable *variables; /* the Macros that queue statements have named */
    bool parallel;
    bool queued; /* there was a queue statement */
    int64_t cluster, proc, step, row, node;
    char numbers[4][24]; /* the latest few that were asked for, since an expansion may hold several */
    unsigned next_number;
} Reader;

static const char *next_line(const char *text)
{
    text = strpbrk(text, "\r\n");
    return text != NULL ? text + 1 : NULL;
}

static bool starts_with_word(const char *line, const char *word, const char *followers)
{
    line += strspn(line, " \t");
    if (g_ascii_strncasecmp(line, word, strlen(word)) != 0)
        return false;
    line += strlen(word);
    line += strspn(line, " \t");
    return *line != '\0' && strchr(followers, *line) != NULL;
}

bool description_recognise(const char *text)
{
    bool has_executable = false;
    for (const char *line = text; line != NULL; line = next_line(line)) {
        if (queue_arguments(line) != NULL || starts_with_word(line, "include", ":"))
            return true;
        if (starts_with_word(line, "Cmd", "="))
            return false;
        has_executable |= starts_with_word(line, "executable", "=");
    }
    return has_executable;
}

static const char *number_text(Reader *reader, int64_t number)
{
    char *text = reader->numbers[reader->next_number++ % G_N_ELEMENTS(reader->numbers)];
    g_snprintf(text, sizeof *reader->numbers, "%" PRId64, number);
    return text;
}

static const char *cluster_text(Reader *reader)
{
    JobMaker *maker = &reader->maker;
    if (reader->cluster == 0 && maker->failure == NULL)
        maker->options->reserve_cluster(&reader->cluster, maker->options->data, &maker->failure);
    return number_text(reader, reader->cluster);
}

static const char *date_text(Reader *reader, const char *format)
{
    g_autoptr(GDateTime) now = g_date_time_new_from_unix_local(reader->maker.options->now);
    return maker_keep(&reader->maker, g_date_time_format(now, format));
}

static const char *distribution_text(Reader *reader, const char *name)
{
    Distribution distribution;
    if (!distribution_detect(&distribution))
        return NULL;
    if (macro_name_equal(name, "OPSYSANDVER"))
        return maker_keep(&reader->maker, g_strdup(distribution.name_and_major));
    return number_text(reader,
                       macro_name_equal(name, "OPSYSVER") ? distribution.version : distribution.major);
}

static const char *built_in_macro(const char *name, void *data)
{
    Reader *reader = data;
    if (macro_name_equal(name, "Process") || macro_name_equal(name, "ProcId"))
        return number_text(reader, reader->proc);
    if (macro_name_equal(name, "Cluster") || macro_name_equal(name, "ClusterId"))
        return cluster_text(reader);
    if (macro_name_equal(name, "Row") || macro_name_equal(name, "ItemIndex"))
        return number_text(reader, reader->row);
    if (macro_name_equal(name, "Step"))
        return number_text(reader, reader->step);
    if (macro_name_equal(name, "Node"))
        return reader->parallel ? number_text(reader, reader->node) : NULL;
    if (macro_name_equal(name, "OPSYSANDVER") || macro_name_equal(name, "OPSYSMAJORVER") ||
        macro_name_equal(name, "OPSYSVER"))
        return distribution_text(reader, name);
    if (macro_name_equal(name, "SUBMIT_TIME"))
        return number_text(reader, reader->maker.options->now);
    if (macro_name_equal(name, "YEAR") || macro_name_equal(name, "MONTH") || macro_name_equal(name, "DAY"))
        return date_text(reader, strlen(name) == 4 ? "%Y" : strlen(name) == 5 ? "%m" : "%d");
    const char *const texts[][2] = {{"SUBMIT_FILE", reader->source},
                                    {"ARCH", reader->maker.arch},
                                    {"OPSYS", reader->maker.system},
                                    {"SPOOL", reader->maker.spool},
                                    {"TaskId", "0"},
                                    {"IsLinux", "1"},
                                    {"IsWindows", "0"}};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        if (macro_name_equal(name, texts[i][0]))
            return texts[i][1];
    return maker_alias(&reader->maker, name);
}

static void on_warning(MacroOrigin origin, const char *message, void *data)
{
    Reader *reader = data;
    g_autofree char *place = macro_origin_text(origin);
    g_ptr_array_add(reader->maker.warnings, g_strdup_printf("%s: %s", place, message));
}

static bool read_lines(Reader *reader, const char *const *lines, GError **error)
{
    MacroDialect definitions = reader->dialect;
    definitions.statement = NULL;
    for (; lines != NULL && *lines != NULL; lines++)
        if (!macros_read_text(reader->maker.macros, &definitions, "the command line", *lines, error))
            return false;
    return true;
}

static int64_t count_nodes(JobMaker *maker)
{
    int64_t nodes = maker_integer(
        maker, MAKER_TEXT(maker, "machine_count", "MachineCount", "node_count", "NodeCount"), 0);
    if (nodes < 1)
        maker_fail(maker, "the parallel universe needs a machine_count of at least 1");
    return MIN(nodes, SUBMIT_MAX_JOBS + 1);
}

static void make_row(Reader *reader, QueueBatch *batch, size_t repeats)
{
    JobMaker *maker = &reader->maker;
    reader->parallel = maker_is_parallel(maker);
    int64_t nodes = reader->parallel ? count_nodes(maker) : 1;
    maker->command = NULL;
    if (reader->proc + (int64_t)repeats * nodes > SUBMIT_MAX_JOBS)
        maker_fail(maker, "one submit makes at most %d jobs", SUBMIT_MAX_JOBS);
    for (reader->step = 0; reader->step < (int64_t)repeats && maker->failure == NULL; reader->step++) {
        for (reader->node = 0; reader->node < nodes && maker->failure == NULL; reader->node++) {
            const Ad *job = batch_make_job(batch, reader->proc);
            if (job != NULL)
                g_ptr_array_add(reader->jobs, (void *)job);
            reader->proc++;
        }
    }
}

/* A heading, or a file with other separators than commas and spaces, would silently make wrong jobs. */
static void warn_of_short_item(JobMaker *maker, const QueueStatement *queue, size_t row)
{
    guint count = g_strv_length(queue->variables);
    const Macro *last = count > 1 ? macros_lookup(maker->macros, queue->variables[count - 1]) : NULL;
    if (last == NULL || *last->value != '\0' || !g_hash_table_add(maker->warned, (void *)last))
        return;
    g_autofree char *place = macro_origin_text(last->origin);
    g_ptr_array_add(maker->warnings, g_strdup_printf("%s: the item \"%.200s\" has no field for %s", place,
                                                     (const char *)queue->items->pdata[row], last->name));
}

/* For the jobs of one queue statement, while the definitions that made them are still in force. */
static void check_support(Reader *reader, guint first)
{
    JobMaker *maker = &reader->maker;
    if (maker->failure != NULL || first == reader->jobs->len)
        return;
    const Ad *job = reader->jobs->pdata[first];
    for (const char *const *policy = POLICY_ATTRIBUTES; *policy != NULL; policy++) {
        g_autofree char *warning = unkept_warning(ad_lookup(job, name_permanent(*policy)), job);
        if (warning == NULL)
            continue;
        maker->command = maker_command_for(maker, *policy);
        maker_warn(maker, "%s", warning);
    }
    Unsupported refused;
    if (maker->options->allows_unsupported || jobs_check_support(reader->jobs, first, &refused))
        return;
    maker->command = maker_command_for(maker, refused.attribute);
    if (maker->command != NULL)
        maker_fail(maker, "%s", refused.reason);
    else
        maker_fail(maker, "%s: %s", refused.command, refused.reason);
}

static void make_jobs(Reader *reader, const QueueStatement *queue, MacroOrigin origin)
{
    JobMaker *maker = &reader->maker;
    QueueBatch *batch = NULL;
    guint first = reader->jobs->len;
    for (size_t row = queue->first; row < queue->end && maker->failure == NULL; row += queue->stride) {
        reader->row = (int64_t)row;
        queue_bind(queue, row, maker->macros, origin);
        warn_of_short_item(maker, queue, row);
        if (batch == NULL)
            batch = batch_begin(maker, (const char *const *)queue->variables);
        make_row(reader, batch, queue->repeats);
    }
    if (batch == NULL)
        return;
    batch_end(batch);
    check_support(reader, first);
    for (GStrv variable = queue->variables; *variable != NULL; variable++) {
        macros_set(maker->macros, *variable, "", origin);
        g_hash_table_add(reader->variables, (void *)macros_lookup(maker->macros, *variable));
    }
}

static bool run_queue(Reader *reader, const char *arguments, MacroInput *input, GError **error)
{
    JobMaker *maker = &reader->maker;
    MacroOrigin origin = input != NULL ? macro_input_origin(input) : (MacroOrigin){"-queue", 0};
    reader->queued = true;
    if (!read_lines(reader, maker->options->last_lines, error))
        return false;
    maker_scan(maker, arguments);
    g_autofree char *expanded = macros_expand(maker->macros, arguments, error);
    g_auto(QueueStatement) queue = {0};
    if (expanded == NULL || !queue_parse(&queue, g_strstrip(expanded), input, error))
        return false;
    make_jobs(reader, &queue, origin);
    if (maker->failure == NULL)
        return true;
    g_set_error_literal(error, maker->failure->domain, maker->failure->code, maker->failure->message);
    return false;
}

static bool on_statement(MacroInput *input, const char *line, void *data, GError **error)
{
    Reader *reader = data;
    const char *arguments = queue_arguments(line);
    if (arguments == NULL)
        return macro_fail(error, CONFIG_ERROR_INVALID, "expected NAME = VALUE or queue, not \"%.200s\"",
                          line);
    if (reader->maker.options->queue != NULL)
        return macro_fail(error, CONFIG_ERROR_INVALID, "-queue is for a description with no queue statement");
    return run_queue(reader, arguments, input, error);
}

/* DAGMan defines all but the first for every node, and a name with a dot is by custom the user's own. */
static bool may_go_unused(const char *name)
{
    static const char *const names[] = {"Item", "JOB", "RETRY", "DAG_STATUS", "FAILED_COUNT"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        if (macro_name_equal(name, names[i]))
            return true;
    return strchr(name, '.') != NULL;
}

/* Conditions, and definitions that were replaced, use macros too. */
static void warn_of_unused(Reader *reader, const char *text)
{
    JobMaker *maker = &reader->maker;
    maker_scan(maker, text);
    for (const char *line = text; line != NULL; line = next_line(line)) {
        if (!starts_with_word(line, "if", "d!") && !starts_with_word(line, "elif", "d!"))
            continue;
        g_autofree char *reference = g_strdup_printf("$(%.*s)", (int)strcspn(line, "\r\n"), line);
        maker_scan(maker, reference);
    }
    for (size_t i = 0; i < macros_count(maker->macros); i++) {
        maker->command = macros_at(maker->macros, i);
        if (g_hash_table_contains(maker->used, maker->command->name) || may_go_unused(maker->command->name))
            continue;
        const char *like = command_like(maker->command->name);
        if (g_hash_table_contains(reader->variables, maker->command))
            maker_warn(maker, "nothing refers to this variable of the queue statement");
        else if (like != NULL && macro_name_equal(like, maker->command->name))
            maker_warn(maker, "has no effect here");
        else
            maker_warn(maker, "is not a command that Haggle knows, and nothing refers to it%s%s%s",
                       like ? "; did you mean " : "", like ? like : "", like ? "?" : "");
    }
}

static const Expr *unsized_gang(const Ad *job)
{
    const Expr *name = ad_lookup(job, NAME("GangName"));
    return name != NULL && ad_lookup(job, NAME("GangSize")) == NULL ? name : NULL;
}

/* A gang that states no size needs all of its jobs. */
static void size_gangs(GPtrArray *jobs)
{
    g_autoptr(GHashTable) sizes = g_hash_table_new(expr_table_hash, expr_table_equal);
    for (guint i = 0; i < jobs->len; i++) {
        void *name = (void *)unsized_gang(jobs->pdata[i]);
        if (name != NULL)
            g_hash_table_insert(sizes, name, (char *)g_hash_table_lookup(sizes, name) + 1);
    }
    g_autoptr(GPtrArray) replaced = ad_array_new();
    for (guint i = 0; i < jobs->len && g_hash_table_size(sizes) > 0; i++) {
        const Expr *name = unsized_gang(jobs->pdata[i]);
        if (name == NULL)
            continue;
        AdBuilder *sized = ad_builder_new(jobs->pdata[i]);
        ad_builder_set(sized, NAME("GangSize"),
                       value_integer(GPOINTER_TO_INT(g_hash_table_lookup(sizes, name))));
        g_ptr_array_add(replaced, jobs->pdata[i]);
        jobs->pdata[i] = (void *)ad_builder_end(sized);
    }
}

static bool read_knobs(JobMaker *maker, GError **error)
{
    const Config *config = maker->options->config;
    return config_get_string(config, "ARCH", &maker->arch, error) &&
           config_get_string(config, "OPSYS", &maker->system, error) &&
           config_get_string(config, "FILESYSTEM_DOMAIN", &maker->file_system_domain, error) &&
           config_get_string(config, "DEFAULT_JOB_MAX_RETRIES", &maker->default_retries, error) &&
           config_get_string(config, "SPOOL", &maker->spool, error) &&
           config_get_string(config, "APPEND_REQUIREMENTS", &maker->appended_requirements, error) &&
           config_get_string(config, "JOB_DEFAULT_REQUESTMEMORY", &maker->default_memory, error) &&
           config_get_string(config, "JOB_DEFAULT_REQUESTDISK", &maker->default_disk, error);
}

static JobMaker maker_new(const SubmitOptions *options, GPtrArray *warnings)
{
    return (JobMaker){
        .options = options,
        .macros = macros_new(),
        .warnings = warnings,
        .warned = g_hash_table_new(NULL, NULL),
        .used = g_hash_table_new(NULL, NULL),
        .sizes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .variation = g_hash_table_new(NULL, NULL),
        .forced = g_hash_table_new(NULL, NULL),
        .requests = g_ptr_array_new(),
        .changeable = g_hash_table_new(NULL, NULL),
        .scratch = g_ptr_array_new_with_free_func(g_free),
        .written = g_ptr_array_new(),
    };
}

static void maker_clear(JobMaker *maker)
{
    macros_free(maker->macros);
    g_clear_error(&maker->failure);
    GHashTable *tables[] = {maker->warned,    maker->used,   maker->sizes,
                            maker->variation, maker->forced, maker->changeable};
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        g_hash_table_unref(tables[i]);
    char *texts[] = {maker->arch,           maker->system,         maker->file_system_domain,
                     maker->default_memory, maker->default_disk,   maker->appended_requirements,
                     maker->spool,          maker->default_retries};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_free(texts[i]);
    parsed_text_clear(&maker->own_requirements);
    parsed_text_clear(&maker->appended);
    parsed_text_clear(&maker->requirements);
    g_ptr_array_unref(maker->requests);
    g_ptr_array_unref(maker->scratch);
    g_ptr_array_unref(maker->written);
}

static bool read_description(Reader *reader, const char *text, GError **error)
{
    JobMaker *maker = &reader->maker;
    const SubmitOptions *options = maker->options;
    if (!read_knobs(maker, error) || !read_lines(reader, options->first_lines, error) ||
        !macros_read_text(maker->macros, &reader->dialect, reader->source, text, error))
        return false;
    if (options->queue != NULL && !run_queue(reader, options->queue, NULL, error))
        return macro_origin_blame((MacroOrigin){reader->source, 0}, error);
    if (!reader->queued)
        return macro_fail(error, CONFIG_ERROR_INVALID, "%s: there is no queue statement", reader->source);
    if (reader->proc > 0)
        warn_of_unused(reader, text);
    size_gangs(reader->jobs);
    jobs_warn_of_lacks(reader->jobs, true, maker->warnings);
    return true;
}

bool description_read(const char *source, const char *text, const SubmitOptions *options, GPtrArray *jobs,
                      GPtrArray *warnings, GError **error)
{
    g_autoptr(GHashTable) variables = g_hash_table_new(NULL, NULL);
    Reader reader = {
        .maker = maker_new(options, warnings), .variables = variables, .source = source, .jobs = jobs};
    reader.dialect = (MacroDialect){.plus_attributes = true,
                                    .run_commands = true,
                                    .statement = on_statement,
                                    .warn = on_warning,
                                    .data = &reader};
    macros_set_fallback(reader.maker.macros, built_in_macro, &reader);
    bool read = read_description(&reader, text, error);
    /* The reader has blamed the queue statement, but this failure names its own line. */
    if (!read && reader.maker.failure != NULL && reader.maker.failure_has_line) {
        g_clear_error(error);
        g_propagate_error(error, g_steal_pointer(&reader.maker.failure));
    }
    maker_clear(&reader.maker);
    return read;
}
