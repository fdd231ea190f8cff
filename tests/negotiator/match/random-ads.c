#include "tests/negotiator/match/random-ads.h"

/* Ads are copies of a few models with other literals, as in real pools, so that they share programs. */
enum {
    MOST_MODELS = 5
};

static const char *const wild_literals =
    "0|1|2|3|7|-1|4096|0.0|-0.0|0.5|2.0|1e300|true|false|undefined|error|\"a\"|\"A\"|\"b\"|\"a,b\"|\"2\"|"
    "9007199254740993|real(\"NaN\")|real(\"-INF\")|{1, 2}|[Size = 2]|relTime(5)";

static const char *const names =
    "Size|Size|Level|Level|Site|Tag|Tag|Rule|Wish|Cpus|Memory|GPUs|RequestCpus|RequestMemory|RequestGPUs|"
    "Load|"
    "Missing|CurrentTime|SubmitterUserPrio|SubmitterGroup|SubmitterUserResourcesInUse|RemoteUserPrio|"
    "SubmittorPrio|RemoteUserFloor|RemoteGroupResourcesInUse|Rank|ProcId";

static const char *const forms =
    "(@ + @)|(@ - @)|(@ * @)|(@ / @)|(@ % @)|(@ < @)|(@ <= @)|(@ >= @)|(@ > @)|(@ == @)|(@ != @)|(@ =?= @)|"
    "(@ =!= @)|(@ && @)|(@ O @)|(@ O @)|(@ ?: @)|(@ & @)|(!@)|(-@)|(@ ? @ : @)|ifThenElse(@, @, @)|"
    "isUndefined(@)|(@ =?= undefined O @)|(@ < @)|(@ >= @)|(@ * @ + @)";

static const char *const call_forms =
    "stringListMember(@, @)|member(@, {1, \"a\", @})|max({@, @})|strcat(@, @)|regexp(\"^a\", @)|floor(@)|"
    "isError(@)|countMatches(Size > Level, TARGET.Devices)|countMatches(MY.Wish, Devices)|"
    "countMatches(TARGET.Wish, MY.Devices)|{@, @}[1]|[Level = @].Level|(time() % 7)|split(@)[0]";

static const char *const rare_forms =
    "eval(Site)|random(3)|eval(\"Size\")|eval(strcat(\"Le\", \"vel\"))|TARGET[Site]|MY[\"Tag\"]|"
    "size(TARGET)|.Size|toplevel.Size|RIGHT.Level";

static void add_expr(RandomPool *pool, GString *out, int depth)
{
    if (depth == 0 || random_chance(pool, 0.2)) {
        if (random_chance(pool, 0.3)) {
            g_string_append(out, random_pick(pool, random_chance(pool, 0.3) ? wild_literals : "0|1|2|3|5"));
        } else {
            g_string_append(out, random_pick(pool, "||MY.|TARGET.|TARGET."));
            g_string_append(out, random_pick(pool, random_chance(pool, 0.5) ? names : "Size|Level|Cpus"));
        }
        return;
    }
    const char *choices = random_chance(pool, 0.15) ? call_forms : forms;
    for (const char *form = random_pick(pool, random_chance(pool, 0.02) ? rare_forms : choices); *form;
         form++) {
        if (*form == '@')
            add_expr(pool, out, depth - 1);
        else if (*form == 'O' && form[1] == ' ')
            g_string_append(out, "||");
        else
            g_string_append_c(out, *form);
    }
}

/* Most random conditions are not true, so most are wrapped to refuse only some pairs. */
static void add_condition(RandomPool *pool, GString *out)
{
    g_string_append(out, random_pick(pool, "true|true|TARGET.Size >= Level|Level < TARGET.Size + 2"));
    for (int count = random_between(pool, 0, 2); count > 0; count--) {
        g_string_append(out, " && (");
        add_expr(pool, out, random_between(pool, 1, 3));
        g_string_append(out,
                        random_pick(pool, ")| =!= false)| =!= true)| =!= error)| =!= undefined)| =!= 0)"));
    }
}

static void maybe_add(RandomPool *pool, GString *out, double probability, const char *name,
                      const char *choices)
{
    if (!random_chance(pool, probability))
        return;
    g_string_append_printf(out, "%s = ", name);
    if (choices != NULL)
        g_string_append(out, random_pick(pool, choices));
    else
        add_expr(pool, out, random_between(pool, 0, 3));
    g_string_append(out, "; ");
}

static GString *new_model(RandomPool *pool)
{
    GString *model = g_string_new("Requirements = Start && (");
    add_condition(pool, model);
    g_string_append(model, "); Start = ");
    add_condition(pool, model);
    g_string_append(model, "; ");
    maybe_add(pool, model, 0.5, "Rank", NULL);
    maybe_add(pool, model, 0.4, "Rule", NULL);
    maybe_add(pool, model, 0.3, "Wish", NULL);
    return model;
}

static void add_literals(RandomPool *pool, GString *text, double wildness)
{
    maybe_add(pool, text, 0.95, "Size", random_chance(pool, wildness) ? wild_literals : "1|2|3|4|5|6");
    maybe_add(pool, text, 0.95, "Level", random_chance(pool, wildness) ? wild_literals : "0|1|2|3");
    maybe_add(pool, text, 0.8, "Tag", wild_literals);
}

static GString *slot_model(RandomPool *pool)
{
    GString *model = new_model(pool);
    if (random_chance(pool, 0.6)) {
        g_string_append(model, "PartitionableSlot = true; MachineResources = \"Cpus Memory GPUs\"; ");
        maybe_add(pool, model, 0.2, "ConsumptionCpus",
                  "TARGET.RequestCpus|TARGET.RequestCpus * 0.5|Cpus|Size");
        maybe_add(pool, model, 0.05, "ConsumptionMemory", NULL);
    }
    maybe_add(pool, model, 0.4, "SlotWeight", "Cpus|Memory|max({Cpus, Memory / 512})|2|Size");
    maybe_add(pool, model, 0.5, "Devices", "{[Size = 1], [Size = 4]}|{Device}|{}");
    g_string_append(model, "Device = [Size = 3; Tag = Level]; ");
    return model;
}

static void add_slots(RandomPool *pool, double wildness)
{
    double busy = random_chance(pool, 0.5) ? 0 : 0.5;
    int most = random_chance(pool, 0.3) ? 150 : 12;
    for (int models = random_between(pool, 1, MOST_MODELS); models > 0; models--) {
        g_autoptr(GString) model = slot_model(pool);
        for (int count = random_between(pool, 1, most); count > 0; count--) {
            g_autoptr(GString) text = g_string_new(model->str);
            add_literals(pool, text, wildness);
            maybe_add(pool, text, 0.99, "Cpus",
                      random_chance(pool, wildness / 4) ? wild_literals : "0|1|2|4|8");
            maybe_add(pool, text, 1, "Memory", "100|512|1024|4096|Size * 512");
            maybe_add(pool, text, 0.5, "GPUs", "0|0|1|2");
            maybe_add(pool, text, 0.9, "Site", "\"a\"|\"b\"|\"Size\"");
            maybe_add(pool, text, busy, "RemoteUser", "\"ana\"|\"bo\"|\"cy\"");
            maybe_add(pool, text, 0.3, "CurrentRank", "0|1|2.0|\"x\"");
            maybe_add(pool, text, busy / 3, "PreemptingUser", "\"ana\"|\"bo\"|\"dee\"");
            maybe_add(pool, text, 0.1, "PreemptingRank", "0|1|2.0|\"x\"");
            g_ptr_array_add(pool->slots, (void *)ad_printf("%s Name = \"s%u\"", text->str, pool->slots->len));
        }
    }
}

static void add_jobs(RandomPool *pool, double wildness)
{
    for (int models = random_between(pool, 1, MOST_MODELS); models > 0; models--) {
        g_autoptr(GString) model = new_model(pool);
        for (int clusters = random_between(pool, 1, 4); clusters > 0; clusters--) {
            g_autoptr(GString) text = g_string_new(model->str);
            add_literals(pool, text, wildness);
            maybe_add(pool, text, 0.9, "RequestCpus",
                      random_chance(pool, 0.15) ? "TARGET.Cpus|TARGET.Size ?: 1|Size|\"2\"" : "1|1|2|1.5");
            maybe_add(pool, text, 0.9, "RequestMemory",
                      random_chance(pool, 0.05) ? NULL : "0|100|600|Load ?: 200");
            maybe_add(pool, text, 0.2, "RequestGPUs", "0|1|undefined");
            maybe_add(pool, text, 1, "Owner", "\"ana\"|\"bo\"|\"cy\"");
            unsigned cluster = pool->jobs->len;
            for (int proc = random_between(pool, 0, 2); proc >= 0; proc--)
                g_ptr_array_add(pool->jobs, (void *)ad_printf("%s JobStatus = 1; ClusterId = %u; ProcId = %d",
                                                              text->str, cluster, proc));
        }
    }
}

/* Makes some ads deltas on their neighbours that change, or hide, one attribute that matters. */
static void add_variations(RandomPool *pool, GPtrArray *ads, const char *identity, const char *attributes)
{
    for (guint i = 1; i < ads->len; i++) {
        if (!random_chance(pool, 0.25))
            continue;
        AdBuilder *builder = ad_builder_new(ads->pdata[i - 1]);
        ad_builder_take(builder, name_permanent(identity),
                        expr_ref(ad_lookup(ads->pdata[i], name_permanent(identity))));
        const Name *name = name_permanent(random_pick(pool, attributes));
        if (random_chance(pool, 0.2))
            ad_builder_remove(builder, name);
        else
            ad_builder_take(
                builder, name,
                expr_parse_trusted(random_pick(pool, "true|true|false|0|1|2|\"a\"|Size|TARGET.Level")));
        ad_unref(ads->pdata[i]);
        ads->pdata[i] = (void *)ad_builder_end(builder);
    }
}

static const Expr *random_knob(RandomPool *pool, const char *usual)
{
    g_autoptr(GString) text = g_string_new(NULL);
    if (random_chance(pool, 0.5))
        g_string_append(text, random_pick(pool, usual));
    else
        add_expr(pool, text, random_between(pool, 0, 3));
    return expr_parse_trusted(text->str);
}

void random_ads_fill(RandomPool *pool, MatchPolicy *policy)
{
    double wildness = random_chance(pool, 0.5) ? 0.3 : 0.02;
    add_slots(pool, wildness);
    add_jobs(pool, wildness);
    if (random_chance(pool, 0.5)) {
        add_variations(
            pool, pool->slots, "Name",
            "Requirements|Requirements|Start|Rank|CurrentRank|ConsumptionCpus|ConsumptionGPUs|SlotWeight|"
            "PartitionableSlot|Size|Rule|Load|Missing|RequestCpus|RemoteUserPrio|CurrentTime|Target");
        add_variations(pool, pool->jobs, "ProcId",
                       "Requirements|Start|Rank|RequestCpus|RequestGPUs|Size|Rule|Wish|Missing|Cpus|Site|"
                       "SubmitterUserPrio|CurrentTime|Target");
    }
    policy->slot_weight = expr_parse_trusted("Cpus");
    policy->pre_job_rank = random_knob(pool, "0|10 * MY.Rank - Cpus|-Memory|TARGET.Size|Load");
    policy->post_job_rank = random_knob(pool, "0|Size|TARGET.Memory - MY.RequestMemory");
    policy->preemption_rank = random_knob(pool, "0|RemoteUserPrio|RemoteUserResourcesInUse");
    policy->preemption_requirements =
        random_knob(pool, "true|false|RemoteUserPrio > SubmitterUserPrio|"
                          "RemoteGroupResourcesInUse > SubmitterGroupResourcesInUse");
}

static void add_runaways(RandomPool *pool, GPtrArray *ads, const char *attributes)
{
    enum {
        DOUBLINGS = 20
    };
    g_autoptr(GString) text = g_string_new(NULL);
    for (int i = 0; i < DOUBLINGS; i++)
        g_string_append_printf(text, "A%d = A%d + A%d; ", i, i + 1, i + 1);
    g_string_append_printf(text, "A%d = %s; Loop = %s; %s = %s", DOUBLINGS,
                           random_pick(pool, "1|Size|TARGET.Size"),
                           random_pick(pool, "Loop + 1|TARGET.Size + Loop"), random_pick(pool, attributes),
                           random_pick(pool, "A0|TARGET.Size =?= 1 ? A0 : 1|Size =?= 1 ? 1 : A0|Loop|"
                                             "TARGET.Level =?= 1 ? Loop : 1|isError(Loop)"));
    double share = random_chance(pool, 0.5) ? 0.05 : 0.4;
    for (guint i = 0; i < ads->len; i++)
        if (random_chance(pool, share))
            ads_amend(ads, i, "%s", text->str);
}

void random_ads_add_runaways(RandomPool *pool)
{
    int sides = random_between(pool, 1, 3);
    if (sides & 1)
        add_runaways(pool, pool->slots, "Requirements|Requirements|Start|Rank|ConsumptionCpus|Rule");
    if (sides & 2)
        add_runaways(pool, pool->jobs, "Requirements|Requirements|Rank|RequestMemory|Wish");
}
