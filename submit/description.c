/* Reading a description: its statements, and the macros that submit itself defines. */
#include "submit/distribution.h"
#include "submit/job-maker.h"
#include "submit/queue.h"

#include <inttypes.h>
#include <string.h>

typedef struct {
    Draft draft;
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
    Draft *draft = &reader->draft;
    if (reader->cluster == 0 && draft->failure == NULL)
        draft->options->reserve_cluster(&reader->cluster, draft->options->data, &draft->failure);
    return number_text(reader, reader->cluster);
}

static const char *date_text(Reader *reader, const char *format)
{
    g_autoptr(GDateTime) now = g_date_time_new_from_unix_local(reader->draft.options->now);
    return draft_keep(&reader->draft, g_date_time_format(now, format));
}

static const char *distribution_text(Reader *reader, const char *name)
{
    Distribution distribution;
    if (!distribution_detect(&distribution))
        return NULL;
    if (macro_name_equal(name, "OPSYSANDVER"))
        return draft_keep(&reader->draft, g_strdup(distribution.name_and_major));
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
        return number_text(reader, reader->draft.options->now);
    if (macro_name_equal(name, "YEAR") || macro_name_equal(name, "MONTH") || macro_name_equal(name, "DAY"))
        return date_text(reader, strlen(name) == 4 ? "%Y" : strlen(name) == 5 ? "%m" : "%d");
    const char *const texts[][2] = {{"SUBMIT_FILE", reader->source},
                                    {"ARCH", reader->draft.arch},
                                    {"OPSYS", reader->draft.system},
                                    {"SPOOL", reader->draft.spool},
                                    {"TaskId", "0"},
                                    {"IsLinux", "1"},
                                    {"IsWindows", "0"}};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        if (macro_name_equal(name, texts[i][0]))
            return texts[i][1];
    return draft_alias(&reader->draft, name);
}

static void on_warning(MacroOrigin origin, const char *message, void *data)
{
    Reader *reader = data;
    g_autofree char *place = macro_origin_text(origin);
    g_ptr_array_add(reader->draft.warnings, g_strdup_printf("%s: %s", place, message));
}

static bool read_lines(Reader *reader, const char *const *lines, GError **error)
{
    MacroDialect definitions = reader->dialect;
    definitions.statement = NULL;
    for (; lines != NULL && *lines != NULL; lines++)
        if (!macros_read_text(reader->draft.macros, &definitions, "the command line", *lines, error))
            return false;
    return true;
}

static int64_t count_nodes(Draft *draft)
{
    int64_t nodes = draft_integer(
        draft, DRAFT_TEXT(draft, "machine_count", "MachineCount", "node_count", "NodeCount"), 0);
    if (nodes < 1)
        draft_fail(draft, "the parallel universe needs a machine_count of at least 1");
    return MIN(nodes, SUBMIT_MAX_JOBS + 1);
}

static void make_row(Reader *reader, Batch *batch, size_t repeats)
{
    Draft *draft = &reader->draft;
    reader->parallel = draft_is_parallel(draft);
    int64_t nodes = reader->parallel ? count_nodes(draft) : 1;
    draft->command = NULL;
    if (reader->proc + (int64_t)repeats * nodes > SUBMIT_MAX_JOBS)
        draft_fail(draft, "one submit makes at most %d jobs", SUBMIT_MAX_JOBS);
    for (reader->step = 0; reader->step < (int64_t)repeats && draft->failure == NULL; reader->step++) {
        for (reader->node = 0; reader->node < nodes && draft->failure == NULL; reader->node++) {
            const Ad *job = batch_make_job(batch, reader->proc);
            if (job != NULL)
                g_ptr_array_add(reader->jobs, (void *)job);
            reader->proc++;
        }
    }
}

/* A heading, or a file with other separators than commas and spaces, would silently make wrong jobs. */
static void warn_of_short_item(Draft *draft, const QueueStatement *queue, size_t row)
{
    guint count = g_strv_length(queue->variables);
    const Macro *last = count > 1 ? macros_lookup(draft->macros, queue->variables[count - 1]) : NULL;
    if (last == NULL || *last->value != '\0' || !g_hash_table_add(draft->warned, (void *)last))
        return;
    g_autofree char *place = macro_origin_text(last->origin);
    g_ptr_array_add(draft->warnings, g_strdup_printf("%s: the item \"%.200s\" has no field for %s", place,
                                                     (const char *)queue->items->pdata[row], last->name));
}

static void make_jobs(Reader *reader, const QueueStatement *queue, MacroOrigin origin)
{
    Draft *draft = &reader->draft;
    Batch *batch = NULL;
    for (size_t row = queue->first; row < queue->end && draft->failure == NULL; row += queue->stride) {
        reader->row = (int64_t)row;
        queue_bind(queue, row, draft->macros, origin);
        warn_of_short_item(draft, queue, row);
        if (batch == NULL)
            batch = batch_begin(draft, (const char *const *)queue->variables);
        make_row(reader, batch, queue->repeats);
    }
    if (batch == NULL)
        return;
    batch_end(batch);
    for (GStrv variable = queue->variables; *variable != NULL; variable++) {
        macros_set(draft->macros, *variable, "", origin);
        g_hash_table_add(reader->variables, (void *)macros_lookup(draft->macros, *variable));
    }
}

static bool run_queue(Reader *reader, const char *arguments, MacroInput *input, GError **error)
{
    Draft *draft = &reader->draft;
    MacroOrigin origin = input != NULL ? macro_input_origin(input) : (MacroOrigin){"-queue", 0};
    reader->queued = true;
    if (!read_lines(reader, draft->options->last_lines, error))
        return false;
    draft_scan(draft, arguments);
    g_autofree char *expanded = macros_expand(draft->macros, arguments, error);
    g_auto(QueueStatement) queue = {0};
    if (expanded == NULL || !queue_parse(&queue, g_strstrip(expanded), input, error))
        return false;
    make_jobs(reader, &queue, origin);
    if (draft->failure == NULL)
        return true;
    g_set_error_literal(error, draft->failure->domain, draft->failure->code, draft->failure->message);
    return false;
}

static bool on_statement(MacroInput *input, const char *line, void *data, GError **error)
{
    Reader *reader = data;
    const char *arguments = queue_arguments(line);
    if (arguments == NULL)
        return macro_fail(error, CONFIG_ERROR_INVALID, "expected NAME = VALUE or queue, not \"%.200s\"",
                          line);
    if (reader->draft.options->queue != NULL)
        return macro_fail(error, CONFIG_ERROR_INVALID, "-queue is for a description with no queue statement");
    return run_queue(reader, arguments, input, error);
}

/* DAGMan defines the last four for every node, and a name with a dot is by custom the user's own. */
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
    Draft *draft = &reader->draft;
    draft_scan(draft, text);
    for (const char *line = text; line != NULL; line = next_line(line)) {
        if (!starts_with_word(line, "if", "d!") && !starts_with_word(line, "elif", "d!"))
            continue;
        g_autofree char *reference = g_strdup_printf("$(%.*s)", (int)strcspn(line, "\r\n"), line);
        draft_scan(draft, reference);
    }
    for (size_t i = 0; i < macros_count(draft->macros); i++) {
        draft->command = macros_at(draft->macros, i);
        if (g_hash_table_contains(draft->used, draft->command->name) || may_go_unused(draft->command->name))
            continue;
        const char *like = command_like(draft->command->name);
        if (g_hash_table_contains(reader->variables, draft->command))
            draft_warn(draft, "nothing refers to this variable of the queue statement");
        else if (like != NULL && macro_name_equal(like, draft->command->name))
            draft_warn(draft, "has no effect here");
        else
            draft_warn(draft, "is not a command that Haggle knows, and nothing refers to it%s%s%s",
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

static bool read_knobs(Draft *draft, GError **error)
{
    const Config *config = draft->options->config;
    return config_get_string(config, "ARCH", &draft->arch, error) &&
           config_get_string(config, "OPSYS", &draft->system, error) &&
           config_get_string(config, "FILESYSTEM_DOMAIN", &draft->file_system_domain, error) &&
           config_get_string(config, "SPOOL", &draft->spool, error) &&
           config_get_string(config, "APPEND_REQUIREMENTS", &draft->appended_requirements, error) &&
           config_get_string(config, "JOB_DEFAULT_REQUESTMEMORY", &draft->default_memory, error) &&
           config_get_string(config, "JOB_DEFAULT_REQUESTDISK", &draft->default_disk, error);
}

static Draft draft_new(const SubmitOptions *options, GPtrArray *warnings)
{
    return (Draft){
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

static void draft_clear(Draft *draft)
{
    macros_free(draft->macros);
    g_clear_error(&draft->failure);
    GHashTable *tables[] = {draft->warned,    draft->used,   draft->sizes,
                            draft->variation, draft->forced, draft->changeable};
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        g_hash_table_unref(tables[i]);
    char *texts[] = {draft->arch,           draft->system,       draft->file_system_domain,
                     draft->default_memory, draft->default_disk, draft->appended_requirements,
                     draft->spool};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_free(texts[i]);
    parsed_text_clear(&draft->own_requirements);
    parsed_text_clear(&draft->appended);
    parsed_text_clear(&draft->requirements);
    g_ptr_array_unref(draft->requests);
    g_ptr_array_unref(draft->scratch);
    g_ptr_array_unref(draft->written);
}

static bool read_description(Reader *reader, const char *text, GError **error)
{
    Draft *draft = &reader->draft;
    const SubmitOptions *options = draft->options;
    if (!read_knobs(draft, error) || !read_lines(reader, options->first_lines, error) ||
        !macros_read_text(draft->macros, &reader->dialect, reader->source, text, error))
        return false;
    if (options->queue != NULL && !run_queue(reader, options->queue, NULL, error))
        return macro_origin_blame((MacroOrigin){reader->source, 0}, error);
    if (!reader->queued)
        return macro_fail(error, CONFIG_ERROR_INVALID, "%s: there is no queue statement", reader->source);
    if (reader->proc > 0)
        warn_of_unused(reader, text);
    size_gangs(reader->jobs);
    return true;
}

bool description_read(const char *source, const char *text, const SubmitOptions *options, GPtrArray *jobs,
                      GPtrArray *warnings, GError **error)
{
    g_autoptr(GHashTable) variables = g_hash_table_new(NULL, NULL);
    Reader reader = {
        .draft = draft_new(options, warnings), .variables = variables, .source = source, .jobs = jobs};
    reader.dialect = (MacroDialect){.plus_attributes = true,
                                    .run_commands = true,
                                    .statement = on_statement,
                                    .warn = on_warning,
                                    .data = &reader};
    macros_set_fallback(reader.draft.macros, built_in_macro, &reader);
    bool read = read_description(&reader, text, error);
    /* The reader has blamed the queue statement, but this failure names its own line. */
    if (!read && reader.draft.failure != NULL && reader.draft.failure_has_line) {
        g_clear_error(error);
        g_propagate_error(error, g_steal_pointer(&reader.draft.failure));
    }
    draft_clear(&reader.draft);
    return read;
}
