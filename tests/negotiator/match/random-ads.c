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
    policy->post_job_rank =
        random_knob(pool, "0|Size|TARGET.Memory - MY.RequestMemory|"
                          "ifThenElse(isUndefined(MY.Size), 3, MY.Size)|(MY.Size ? Cpus : -Memory)");
    policy->preemption_rank = random_knob(pool, "0|RemoteUserPrio|RemoteUserResourcesInUse");
    policy->preemption_requirements =
        random_knob(pool, "true|false|RemoteUserPrio > SubmitterUserPrio|"
                          "RemoteGroupResourcesInUse > SubmitterGroupResourcesInUse|"
                          "RemoteUserResourcesInUse > SubmitterUserResourcesInUse|"
                          "RemoteUserResourcesInUse <= RemoteUserPrio && RemoteUserPrio > SubmitterUserPrio|"
                          "RemoteUserResourcesInUse > 1 && RemoteUserResourcesInUse < 4");
}

/* In these, #H stands for the name of some host, #N for a digit, #O for "or", #T for a test of strings and #M
 * for a measure. */
static const char *const job_tests =
    "member(Near, TARGET.Racks)|(TARGET.Speed == 100 + Level * Size)|(Level * 1.0 - Size =!= TARGET.Speed)|"
    "stringListMember(Host, Hosts, \",\")|stringListMember(Near, TARGET.Peers, \", \")|"
    "(TARGET.Host == Near)|(Near =?= TARGET.Host)|(TARGET.Host == \"#H\")|(TARGET.Host != Near)|"
    "(TARGET.Host =!= Near)|stringListMember(TARGET.Host, Hosts)|stringListIMember(TARGET.Host, Hosts)|"
    "stringListMember(Near, TARGET.Peers)|stringListIMember(Near, Peers)|member(TARGET.Host, split(Hosts))|"
    "member(TARGET.Host, {Near, \"#H\"})|identicalMember(Host, {\"#H\", Size})|"
    "(toLower(TARGET.Host) =?= Near)|(strcat(TARGET.Host) != Near)|member(Near, split(TARGET.Peers))|"
    "stringListMember(toUpper(Host), Hosts)|(floor(TARGET.Memory / 100) == 10 + Size)|"
    "stringListSubsetMatch(Level > 5 ? \"\" : Hosts, Peers)|stringListISubsetMatch(Peers, Hosts)|"
    "stringListsIntersect(TARGET.Peers, Hosts)|stringListsIntersect(Hosts, toLower(Peers))|(#T #O #T)|(#T && "
    "#T)|(!#T)";
static const char *const slot_tests =
    "member(TARGET.Near, Racks)|identicalMember(TARGET.Near, {\"#H\", \"#H\"})|(TARGET.Level == -Size)|"
    "(TARGET.Near == Host)|(TARGET.Near =!= MY.Host)|stringListMember(TARGET.Near, Peers)|"
    "stringListIMember(Host, TARGET.Hosts)|(TARGET.Near == strcat(Host))|"
    "(toLower(TARGET.Near) =?= Host)|member(toUpper(Near), Racks)|stringListsIntersect(Peers, TARGET.Hosts)|"
    "(size(TARGET.Hosts) > Size)|(#T #O #T)|(!#T)";
static const char *const measures =
    "#T|#T * 10 + #M|TARGET.Size|MY.Size|TARGET.Speed|MY.Speed|Memory|Cpus|RequestMemory|#N|#N.5|-(#M)|"
    "(#M - #M)|(#M + #M)|(#M * #M)|(#M / #M)|(#M / #N)|(#M < #M)|(#M >= #M)|(#M == #M)|(#M =!= #M)|(#M ?: 1)|"
    "(#T ? #M : #M)|(#M > #M ? #M : #M)|-(Memory - RequestMemory)|(Speed - Level) / 7|"
    "int(TARGET.Speed / 8) * Level|max({TARGET.Cpus, 2}) - #M|random(4)|random() + #M|random(#N)";

static void expand(RandomPool *pool, GString *out, const char *form, const char *tests, int depth)
{
    enum {
        HOSTS = 150
    };
    for (; *form != '\0'; form++) {
        if (*form != '#') {
            g_string_append_c(out, *form);
        } else if (*++form == 'H') {
            g_string_append_printf(out, "%s%d", random_pick(pool, "h|h|h|H"), random_between(pool, 0, HOSTS));
        } else if (*form == 'N') {
            g_string_append_printf(out, "%d", random_between(pool, 0, 9));
        } else if (*form == 'O') {
            g_string_append(out, "||");
        } else {
            const char *choices = depth == 0 ? "Level" : *form == 'T' ? tests : measures;
            g_autofree char *choice = g_strdup(random_pick(pool, choices));
            expand(pool, out, choice, tests, depth - 1);
        }
    }
}

static char *expanded(RandomPool *pool, const char *forms_to_pick_from, const char *tests)
{
    g_autofree char *form = g_strdup(random_pick(pool, forms_to_pick_from));
    GString *out = g_string_new(NULL);
    expand(pool, out, form, tests, 4);
    return g_string_free(out, FALSE);
}

/* One of the forms, or now and then a wild literal. */
static void add_expanded(RandomPool *pool, GString *text, const char *name, const char *choices,
                         double wildness)
{
    g_autofree char *value = expanded(pool, random_chance(pool, wildness) ? wild_literals : choices, NULL);
    g_string_append_printf(text, "%s = %s; ", name, value);
}

static void add_many_slots(RandomPool *pool, int count, double wildness)
{
    g_autofree char *start = expanded(pool, "true|true|true|#T|#M > #M", slot_tests);
    g_autofree char *rank = expanded(pool, "0|#T|#M", slot_tests);
    const char *kind =
        random_chance(pool, 0.7) ? "PartitionableSlot = true; MachineResources = \"Cpus Memory\";" : "";
    double busy = *kind == '\0' && random_chance(pool, 0.5) ? 0.5 : 0;
    for (; count > 0; count--) {
        g_autoptr(GString) text = g_string_new(kind);
        add_expanded(pool, text, "Host", "\"#H\"|\"#H\"|\"#H\"|\"h#N h#N\"", wildness);
        add_expanded(pool, text, "Peers", "\"#H\"|\"#H, #H\"|\" #H,,#H\\t\"|\"\"", wildness);
        add_expanded(pool, text, "Racks", "{\"#H\"}|{\"#H\", 1, \"#H\"}|{\"#H\"}|{}", wildness);
        add_expanded(pool, text, "Speed", "1#N#N|1#N#N|-#N", wildness);
        add_expanded(pool, text, "Size", "#N", wildness);
        add_expanded(pool, text, "Cpus", "1|1|1|2|3|4|8", wildness);
        add_expanded(pool, text, "Memory", "1#N00|1#N00|2#N#N0|8#N00", wildness);
        maybe_add(pool, text, busy, "RemoteUser", "\"ana\"|\"bo\"|\"cy\"");
        g_ptr_array_add(pool->slots, (void *)ad_printf("%s Requirements = %s; Rank = %s; Name = \"s%u\"",
                                                       text->str, start, rank, pool->slots->len));
    }
}

static void add_distinct_jobs(RandomPool *pool, int count, double wildness)
{
    g_autofree char *requirements = expanded(
        pool, "true|#T|#T|#M > #M|#M|TARGET.Speed < 100 + Level|#T #O TARGET.Speed > 195", job_tests);
    g_autofree char *rank = expanded(pool, "0|#T|#M|#M|TARGET.Speed + TARGET.Memory", job_tests);
    for (; count > 0; count--) {
        g_autoptr(GString) text = g_string_new(NULL);
        add_expanded(pool, text, "Near", "\"#H\"", wildness);
        add_expanded(pool, text, "Hosts", "\"#H\"|\"h#N h#N ,#H\"|\"#H,#H #H\"", wildness);
        add_expanded(pool, text, "Level", "#N|-#N", wildness);
        add_expanded(pool, text, "Size", "#N|#N|#N|Level", wildness);
        add_expanded(pool, text, "RequestCpus", "1|1|2|3|4|8", 0);
        add_expanded(pool, text, "RequestMemory", "1#N|1#N#N#N|2#N#N#N|8#N#N#N", 0);
        maybe_add(pool, text, 1, "Owner", "\"ana\"|\"bo\"|\"cy\"");
        g_ptr_array_add(pool->jobs,
                        (void *)ad_printf("%s Requirements = TARGET.Cpus >= RequestCpus && TARGET.Memory >= "
                                          "RequestMemory && (%s); Rank = %s; JobStatus = 1; ClusterId = %u",
                                          text->str, requirements, rank, pool->jobs->len));
    }
}

static const Expr *expanded_knob(RandomPool *pool, const char *choices)
{
    g_autofree char *text = expanded(pool, choices, slot_tests);
    return expr_parse_trusted(text);
}

void random_ads_fill_large(RandomPool *pool, MatchPolicy *policy, int slots)
{
    double wildness = random_chance(pool, 0.5) ? 0 : 0.01;
    add_many_slots(pool, slots, wildness);
    add_many_slots(pool, random_between(pool, 0, slots / 4), wildness);
    add_distinct_jobs(pool, 40, wildness * 4);
    add_distinct_jobs(pool, 20, wildness * 4);
    policy->slot_weight = expr_parse_trusted("Cpus");
    policy->pre_job_rank = expanded_knob(pool, "0|0|0|-Cpus|100 * MY.Rank - Cpus|RequestMemory - Memory|#M");
    policy->post_job_rank = expanded_knob(pool, "0|Speed|MY.Size|#M");
    policy->preemption_rank = expanded_knob(pool, "0|RemoteUserResourcesInUse|#M");
    policy->preemption_requirements = expanded_knob(pool, "true|false|#T");
}

void random_ads_rank_across_order(RandomPool *pool, MatchPolicy *policy)
{
    for (guint i = 0; i < pool->jobs->len; i++)
        ads_amend(pool->jobs, i, "Requirements = true; RequestCpus = 1; RequestMemory = %u; Rank = %s",
                  100 + i,
                  random_pick(pool, "0|TARGET.Size|TARGET.Speed * RequestMemory / 10 - TARGET.Memory|"
                                    "TARGET.Speed * RequestMemory / 10 - TARGET.Memory"));
    expr_unref(policy->pre_job_rank);
    policy->pre_job_rank = expr_parse_trusted(random_pick(pool, "0|0|MY.Size > 7"));
    expr_unref(policy->post_job_rank);
    policy->post_job_rank = expr_parse_trusted(random_pick(pool, "0|MY.Size"));
}

void random_ads_share_lookups(RandomPool *pool)
{
    /* A column gets a dictionary only once several tests have asked for one. */
    g_autoptr(GString) others = g_string_new(NULL);
    for (int host = 10; host < 20; host++)
        g_string_append_printf(others, "TARGET.Host =!= \"h%d\" && ", host);
    const char *test = random_pick(pool, "TARGET.Host == Near|(TARGET.Host == Near) + Cpus > Cpus|"
                                         "stringListMember(TARGET.Host, Near)");
    for (guint i = 0; i < pool->jobs->len; i++)
        ads_amend(pool->jobs, i, "Requirements = %s %s; Near = \"h%u\"", others->str, test, i % 2);
}

void random_ads_add_eval_texts(RandomPool *pool)
{
    const char *calls = "eval(Text)|eval(Text)|eval(MY.Text)|eval(strcat(\"TARGET.\", Word))|eval(Word)|"
                        "eval(strcat(Word, \" > \", Level))|eval(strcat(\"Memory > \", RequestMemory))|"
                        "eval(Size > 2 ? Text : Word)|eval(strcat(Word, TARGET.Level))|floor(eval(Text))";
    const char *test = random_pick(pool, calls), *rank = random_pick(pool, calls);
    const char *use = random_pick(pool, "| =!= false| =!= error| =!= undefined| >= 1");
    for (guint i = 0; i < pool->jobs->len; i++) {
        g_autoptr(GString) text = g_string_new(NULL);
        if (random_chance(pool, 0.2))
            g_string_append(text, random_pick(pool, "(||Test|eval(Word)|Requirements"));
        else
            add_expr(pool, text, random_between(pool, 0, 2));
        g_autofree char *escaped = g_strescape(text->str, NULL);
        ads_amend(pool->jobs, i,
                  "Start = true; Rule = 1; Wish = 2; Requirements = Test%s; Test = %s; Rank = %s; "
                  "Text = \"%s\"; Word = \"%s\"",
                  use, test, rank, escaped, random_pick(pool, "Size|Level|Cpus|Missing|SubmitterUserPrio"));
    }
}

/* Now and then it is malformed, or has rarer syntax. */
static void add_pattern(RandomPool *pool, GString *out, int depth)
{
    for (int items = random_between(pool, 1, depth == 0 ? 4 : 2); items > 0; items--) {
        if (depth < 2 && random_chance(pool, 0.15)) {
            g_string_append(out, random_pick(pool, "(|(|(|(?:|(?:|(?!"));
            add_pattern(pool, out, depth + 1);
            g_string_append(out, random_pick(pool, ")|)|)|)|)?|)*|){0}"));
        } else {
            for (int digits = random_between(pool, 0, 4); digits > 0; digits--)
                g_string_append_printf(out, "%d", random_between(pool, 0, 9));
            g_string_append(out,
                            random_pick(pool, "||||[0-4]|[15-7]|[^1]|\\d|\\.|[.]x|-N|-n|.|^|$|\\w|0*|1?|2+|"
                                              "3{0}|\\d{1,2}?|.*|[-n]|[9-0]|\\x31|[[:digit:]]| |1*+"));
        }
        if (items > 1 && random_chance(pool, 0.25))
            g_string_append_c(out, '|');
    }
}

void random_ads_add_patterns(RandomPool *pool)
{
    enum {
        PATTERN_JOBS = 400
    };
    for (guint i = 0; i < pool->slots->len; i++) {
        g_autoptr(GString) text = g_string_new("Requirements = true; ");
        add_expanded(pool, text, "Label", "\"#N#N#N#N.x#N\"|\"#N#N-n#N#N#N\"|\"#N#N#N#N#N-N\"", 0.01);
        ads_amend(pool->slots, i, "%s", text->str);
    }
    const char *test = random_pick(pool, "regexp(Pattern, TARGET.Label)|regexp(Pattern, Label, \"i\")|"
                                         "regexp(Pattern, toLower(Label))|regexp(Pattern, Label, \"x\")");
    /* The last tells false from an error. */
    const char *use = random_pick(pool, "Rank = 0; Requirements = |Rank = 0; Requirements = |Requirements = "
                                        "true; Rank = |Rank = 0; Requirements = !");
    g_ptr_array_set_size(pool->jobs, 0);
    while (pool->jobs->len < PATTERN_JOBS) {
        g_autoptr(GString) pattern = g_string_new(random_pick(pool, "|||(?i)"));
        add_pattern(pool, pattern, 0);
        g_autofree char *escaped = g_strescape(pattern->str, NULL);
        g_ptr_array_add(pool->jobs,
                        (void *)ad_printf("%s%s; Pattern = \"%s\"; RequestCpus = 1; RequestMemory = 1; Owner "
                                          "= \"ana\"; JobStatus = 1; ClusterId = %u",
                                          use, test, escaped, pool->jobs->len));
    }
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
