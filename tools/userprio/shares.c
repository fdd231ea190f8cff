/* haggle userprio -shares and -getreslist: what submitters hold now. */
#include "classad/literal.h"
#include "negotiator/result/result-ads.h"
#include "tools/listing/cells.h"
#include "tools/output/output.h"
#include "tools/output/phrases.h"
#include "tools/userprio/userprio.h"

#include <math.h>

enum {
    BAR_WIDTH = 20
};

/* `#` for what is held within the entitlement, `+` for what is held beyond it, `-` for the rest of it. */
static Phrase bar(double held, double entitled, double scale)
{
    Phrase words = {""};
    double cells[] = {held, entitled};
    for (size_t i = 0; i < G_N_ELEMENTS(cells); i++)
        cells[i] = cells[i] > TOLERANCE ? fmax(1, round(BAR_WIDTH * cells[i] / scale)) : 0;
    for (int i = 0; i < BAR_WIDTH && i < fmax(cells[0], cells[1]); i++)
        words.text[i] = (char)(i >= cells[0] ? '-' : i < cells[1] ? '#' : '+');
    return words;
}

static void print_shares(const GPtrArray *submitters, double pool_size)
{
    static const TableColumn columns[] = {{"#", ALIGN_RIGHT},        {"Submitter", ALIGN_LEFT},
                                          {"Priority", ALIGN_RIGHT}, {"Entitled", ALIGN_RIGHT},
                                          {"Held", ALIGN_RIGHT},     {"Next", ALIGN_RIGHT},
                                          {"Idle", ALIGN_RIGHT},     {"", ALIGN_RIGHT}};
    double scale = 0;
    for (guint i = 0; i < submitters->len; i++)
        scale = fmax(scale, fmax(literal_number(submitters->pdata[i], NAME("Entitled")),
                                 literal_number(submitters->pdata[i], NAME("UsageBefore"))));
    g_autoptr(Table) table = table_new(columns, G_N_ELEMENTS(columns));
    for (guint i = 0; i < submitters->len; i++) {
        const Ad *ad = submitters->pdata[i];
        double held = literal_number(ad, NAME("UsageBefore")),
               entitled = literal_number(ad, NAME("Entitled"));
        double priority = literal_number(ad, NAME("Priority"));
        table_add_integer(table, literal_integer(ad, NAME("Place")));
        table_add(table, literal_string(ad, NAME("Name")));
        table_addf(table, priority < 1e9 ? "%.2f" : "%.3g", priority);
        table_add(table, amount(entitled).text);
        table_add(table, amount(held).text);
        table_add(table, amount(literal_number(ad, NAME("Usage"))).text);
        table_add_integer(table, literal_integer(ad, NAME("IdleJobs")));
        table_addf(table, "%-*s", BAR_WIDTH, bar(held, entitled, scale).text);
        table_style(table, held > entitled + TOLERANCE ? STYLE_WARNING : STYLE_GOOD);
    }
    table_print(table);
    output_text("\n");
    print_prose(
        STYLE_DIM,
        "In slot weight, of the pool's %s. Next is what it holds after the next cycle; Idle counts jobs.",
        amount(pool_size).text);
    print_prose(STYLE_DIM, "The bar: # held, + held beyond the entitlement, - entitled and not held.");
}

bool userprio_shares(AdOutput *output, GError **error)
{
    Inquiry *inquiry = inquiry_open(EVERY_PART, error);
    if (inquiry == NULL)
        return false;
    const CycleResult *result = inquiry_run(inquiry, &(CycleOptions){.explain = EXPLAIN_NOTHING});
    g_autoptr(GPtrArray) submitters = ad_array_new();
    for (uint32_t i = 0; i < result->submitter_count; i++)
        g_ptr_array_add(submitters, (void *)submitter_record_ad(&result->submitters[i]));
    ad_output_set_user_maps(output, config_user_maps(inquiry->snapshot->config));
    g_autoptr(GPtrArray) selected = ad_output_select(output, submitters, result->now, NULL);
    if (ad_output_prints_ads(output))
        ad_output_print(output, selected, result->now);
    else if (submitters->len > 0)
        print_shares(selected, result->pool_size);
    else
        print_prose(STYLE_PLAIN, "No one has an idle or a running job.");
    (ad_output_prints_ads(output) ? pool_model_note : pool_model_print)(inquiry->negotiation->model);
    return true;
}

static void print_resources(const GPtrArray *slots, Evaluator *evaluator, int64_t now)
{
#define RESOURCE_LINE "%-30s %12s %12s\n"
    output_printf(RESOURCE_LINE, "Resource Name", " Start Time", " Match Time");
    output_printf(RESOURCE_LINE, "-------------", " ----------", " ----------");
    for (guint i = 0; i < slots->len; i++) {
        const Ad *slot = slots->pdata[i];
        int64_t start = ad_integer(evaluator, slot, NAME("JobStart"),
                                   ad_integer(evaluator, slot, NAME("EnteredCurrentState"), 0));
        output_safe_printf(RESOURCE_LINE, ad_string(evaluator, slot, NAME("Name"), ""), date_text(start),
                           start > 0 ? elapsed_text(now - start) : "");
    }
    output_printf(RESOURCE_LINE, "-------------", " ------------", " ------------");
    output_printf("Number of Resources Used: %u\n", slots->len);
}

static AdOrder by_name(Evaluator *evaluator, const Ad *slot)
{
    return (AdOrder){.texts = {ad_string(evaluator, slot, NAME("Name"), "")}};
}

bool userprio_resources(const char *submitter, AdOutput *output, GError **error)
{
    Inquiry *inquiry = inquiry_open(EVERY_PART & ~SNAPSHOT_JOBS, error);
    if (inquiry == NULL)
        return false;
    const Snapshot *snapshot = inquiry->snapshot;
    Negotiation *negotiation = inquiry->negotiation;
    negotiation_fill(negotiation, snapshot->slots, snapshot->jobs);
    pool_prepare(negotiation->pool, snapshot->now);
    const Submitter *occupant = pool_find_submitter(negotiation->pool, submitter);
    if (occupant == NULL && ledger_find(negotiation->ledger, submitter) == NULL) {
        ledger_observe(negotiation->ledger, negotiation->policy, negotiation->pool, snapshot->now);
        g_autofree char *hint = userprio_hint(inquiry, submitter);
        g_set_error(error, REPORT_ERROR, 0, "there is no submitter %s%s", submitter, hint);
        return false;
    }
    const GPtrArray *slots = pool_slots(negotiation->pool);
    g_autoptr(GPtrArray) held = g_ptr_array_new();
    for (guint i = 0; occupant != NULL && i < slots->len; i++)
        if (((const Slot *)slots->pdata[i])->occupant == occupant)
            g_ptr_array_add(held, (void *)((const Slot *)slots->pdata[i])->ad);
    ad_output_set_user_maps(output, config_user_maps(inquiry->snapshot->config));
    g_autoptr(GPtrArray) selected = ad_output_select(output, held, snapshot->now, by_name);
    if (ad_output_prints_ads(output))
        ad_output_print(output, selected, snapshot->now);
    else
        print_resources(selected, inquiry->evaluator, snapshot->now);
    return true;
}
