/* Each match and each idle job takes one line, so that the output also serves grep. */
#include "negotiator/result/result-ads.h"
#include "tools/negotiate/print.h"
#include "tools/output/json.h"
#include "tools/ranking/ranked-offers.h"

typedef struct {
    Json *json;
    Evaluator *evaluator;
    GString *line, *text;
} ResultPrinter;

static Json *begin_line(ResultPrinter *printer)
{
    Json *json = json_new_string(g_string_truncate(printer->line, 0), false);
    json_begin_object(json, NULL);
    return json;
}

/* Leaves the object in printer->line, without a line end. */
static void end_line(ResultPrinter *printer, Json *json)
{
    json_end_object(json);
    json_free(json);
    g_string_truncate(printer->line, printer->line->len - 1);
}

static void print_line(ResultPrinter *printer, Json *json)
{
    end_line(printer, json);
    json_raw(printer->json, NULL, printer->line->str, printer->line->len);
}

static void print_ids(Json *json, const char *key, const char *list, bool numbers)
{
    if (list == NULL)
        return;
    g_auto(GStrv) ids = macro_split_list(list);
    json_begin_array(json, key);
    for (char **id = ids; *id != NULL; id++) {
        if (numbers)
            json_integer(json, NULL, g_ascii_strtoll(*id, NULL, 10));
        else
            json_string(json, NULL, *id);
    }
    json_end_array(json);
}

static void print_match(ResultPrinter *printer, const Match *match)
{
    Evaluator *evaluator = printer->evaluator;
    Json *json = begin_line(printer);
    job_id_append(g_string_truncate(printer->text, 0), match->job);
    json_string(json, "job", printer->text->str);
    json_string(json, "slot", match->slot->name);
    json_string(json, "submitter", match->submitter->name);
    json_string(json, "preempted", match->preempted != NULL ? match->preempted->name : NULL);
    json_real(json, "cost", match->cost);
    json_begin_object(json, "resources");
    for (uint32_t i = 0; i < match->cut_count; i++)
        json_real(json, match->cut[i].name->text, match->cut[i].amount);
    json_end_object(json);
    if (match->assigned != NULL) {
        print_ids(json, "assigned_cpus", ad_string(evaluator, match->assigned, NAME("AssignedCpus"), NULL),
                  true);
        print_ids(json, "assigned_gpus", ad_string(evaluator, match->assigned, NAME("AssignedGPUs"), NULL),
                  false);
    }
    if (match->victim_count > 0) {
        json_string(json, "preemption", match->kind == OFFER_RANK_PREEMPTION ? "rank" : "priority");
        json_begin_array(json, "victims");
        for (uint32_t i = 0; i < match->victim_count; i++)
            json_string(json, NULL, match->victims[i]->name);
        json_end_array(json);
    }
    match_print_batch_json(json, match);
    const char *global_id = ad_string(evaluator, match->job->ad, NAME("GlobalJobId"), NULL);
    if (global_id != NULL)
        json_string(json, "global_job_id", global_id);
    print_line(printer, json);
}

/* All but the job's id is written once for the whole run. */
static void print_wait(ResultPrinter *printer, const Wait *wait)
{
    const Obstacle *obstacle = &wait->obstacle;
    Json *json = begin_line(printer);
    json_string(json, "submitter", wait->submitter->name);
    json_string(json, "reason", obstacle_name(obstacle));
    obstacle_describe(obstacle, g_string_truncate(printer->text, 0));
    json_string(json, "detail", printer->text->str);
    obstacle_print_figures(json, obstacle);
    end_line(printer, json);

    for (uint32_t i = 0; i < wait->count; i++) {
        GString *entry = g_string_assign(printer->text, "{\"job\":\"");
        job_id_append(entry, wait->jobs[i]);
        g_string_append(entry, "\",");
        g_string_append_len(entry, printer->line->str + 1, (gssize)printer->line->len - 1);
        json_raw(printer->json, NULL, entry->str, entry->len);
    }
}

static void print_record(ResultPrinter *printer, RecordFields fields)
{
    Json *json = begin_line(printer);
    for (const RecordField *field = fields.items; field < fields.items + MAX_RECORD_FIELDS; field++)
        if (field->key != NULL)
            json_value(json, field->key, field->value);
    print_line(printer, json);
}

void result_print_json(const CycleResult *result, Json *json)
{
    g_autoptr(Evaluator) evaluator = evaluator_new(result->now);
    g_autoptr(GString) line = g_string_new(NULL);
    g_autoptr(GString) text = g_string_new(NULL);
    ResultPrinter printer = {json, evaluator, line, text};

    json_integer(json, "now", result->now);
    json_real(json, "pool_size", result->pool_size);
    json_begin_array(json, "submitters");
    for (uint32_t i = 0; i < result->submitter_count; i++)
        print_record(&printer, submitter_fields(&result->submitters[i]));
    json_end_array(json);
    json_begin_array(json, "groups");
    for (uint32_t i = 0; result->group_count > 1 && i < result->group_count; i++)
        print_record(&printer, group_fields(&result->groups[i]));
    json_end_array(json);
    json_begin_array(json, "matches");
    for (uint32_t i = 0; i < result->match_count; i++)
        print_match(&printer, &result->matches[i]);
    json_end_array(json);
    json_begin_array(json, "unmatched");
    for (uint32_t i = 0; i < result->wait_count; i++)
        print_wait(&printer, &result->waits[i]);
    json_end_array(json);
}
