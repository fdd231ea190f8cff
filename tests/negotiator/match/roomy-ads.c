/* Random ads on which like jobs fill a slot, and count its devices. */
#include "tests/negotiator/match/random-ads.h"

static void replace_knob(const Expr **knob, const char *text)
{
    expr_unref(*knob);
    *knob = expr_parse_trusted(text);
}

void random_ads_make_roomy(RandomPool *pool, MatchPolicy *policy)
{
    const char *rule = random_pick(pool, "1|Cpus|Memory % 5|Load ?: 3|Size");
    const char *start =
        random_pick(pool, "true|Cpus > 3|Rule > 1|Cpus % 7 != TARGET.Level|Rule != TARGET.Level|"
                          "!member(TARGET.Level, {Cpus % 7})|GPUs - 2 >= TARGET.Level");
    for (guint i = 0; i < pool->slots->len; i++)
        ads_amend(
            pool->slots, i,
            "PartitionableSlot = true; MachineResources = \"Cpus Memory GPUs\"; Cpus = %d; Memory = %d; "
            "GPUs = 8; Rank = 0; Rule = %s; Requirements = %s",
            random_between(pool, 8, 14), 512 * random_between(pool, 8, 40), rule, start);
    for (guint i = 0; i < pool->jobs->len; i++)
        ads_amend(pool->jobs, i, "Requirements = %s; Rank = %s; Wish = 1; RequestGPUs = %s",
                  random_pick(pool, "true|true|TARGET.Cpus > 5|TARGET.Memory < 9000|TARGET.Rule % 4 != Level|"
                                    "TARGET.Rule > 2|max({TARGET.Cpus, 1}) != 6|TARGET.Cpus % 3 != 0"),
                  random_pick(pool, "0|0|TARGET.Size|TARGET.Memory|TARGET.Rule"), random_pick(pool, "0|0|1"));
    replace_knob(&policy->pre_job_rank,
                 random_pick(pool, "0|-Cpus|-Cpus|Cpus|-(Cpus / 3)|Cpus % 3|TARGET.Size|"
                                   "100 * max({Size, 1}) - Cpus|2 * Size - 1000 * Cpus - Memory"));
    replace_knob(&policy->post_job_rank, random_pick(pool, "0|Size|Memory|-Memory|Memory - TARGET.Level"));
    replace_knob(&policy->preemption_rank, "0");
    replace_knob(&policy->preemption_requirements, random_pick(pool, "true|false"));
}

/* As HTCondor names them, which lets slots with different lists share a class. */
static void add_gpus(RandomPool *pool)
{
    const char *start =
        random_pick(pool, "true|countMatches(TARGET.Wish, MY.AvailableGPUs) > 0|size(AvailableGPUs) > 1|"
                          "AvailableGPUs[0].Speed > TARGET.Level|AvailableGPUs");
    for (guint i = 0; i < pool->slots->len; i++) {
        ads_amend(
            pool->slots, i,
            "GPUs_%u = [Id = %u; Speed = %d]; GPUs_B = %s; AvailableGPUs = {GPUs_%u%s}; Requirements = %s", i,
            i, random_between(pool, 1, 3),
            random_pick(pool, "[Id = 0; Speed = 1]|[Id = 0; Speed = 3]|[Speed = Cpus - 7]|[Speed = "
                              "TARGET.Size]|TARGET.Size"),
            i, random_pick(pool, "||, GPUs_B"), start);
        if (random_chance(pool, 0.2))
            ads_amend(pool->slots, i, "AvailableGPUs = %s", random_pick(pool, "{}|{}|undefined"));
    }
    bool hides = random_chance(pool, 0.3);
    for (guint i = 0; i < pool->jobs->len; i++)
        ads_amend(pool->jobs, i, "Wish = %s; %s = [Speed = 9]; Requirements = %s",
                  random_pick(pool, "Speed > Level|Speed > 2|Id < 3"),
                  hides ? random_pick(pool, "GPUs_1|GPUs_2|GPUs_B|Spare") : "Spare",
                  random_pick(
                      pool, "countMatches(MY.Wish, TARGET.AvailableGPUs) > 0|size(TARGET.AvailableGPUs) == 1|"
                            "TARGET.AvailableGPUs[0].Speed > 1|true"));
}

void random_ads_add_devices(RandomPool *pool, MatchPolicy *policy)
{
    if (random_chance(pool, 0.5)) {
        add_gpus(pool);
        return;
    }
    const char *start = random_pick(pool, "true|true|countMatches(TARGET.Wish, MY.Devices) > 0|"
                                          "countMatches(Speed > Level, Devices) > 0");
    for (guint i = 0; i < pool->slots->len; i++)
        ads_amend(pool->slots, i,
                  "A%u = [Id = %u; Speed = %s; Age = %d]; B%u = [Id = 1; %s = 2]; Devices = {A%u%s}; "
                  "Test = Age > 0; Requirements = %s",
                  i, i, random_pick(pool, "1|2|3|3|Cpus"), random_between(pool, 0, 1), i % 3,
                  random_pick(pool, "Speed|Speed|Age"), i, random_pick(pool, "|, B0|, B1|, [Speed = 3]"),
                  start);
    const char *rare =
        random_pick(pool, "Id < 3|MY.Age == 1|size(Devices) > 1|size(MY) > 2|Speed > 2|Speed > 2");
    for (guint i = 0; i < pool->jobs->len; i++)
        ads_amend(pool->jobs, i, "Wish = %s; %s = [Speed = 9]; Requirements = %s",
                  random_chance(pool, 0.3) ? rare : random_pick(pool, "Speed > Level|Speed > 1|Speed < Cpus"),
                  random_chance(pool, 0.02) ? "B0" : "Spare",
                  random_pick(pool,
                              "countMatches(MY.Wish, TARGET.Devices) > 0|countMatches(Wish, Devices) == 1|"
                              "countMatches(TARGET.Test, TARGET.Devices) > 0|true"));
    if (random_chance(pool, 0.3))
        replace_knob(&policy->post_job_rank, "countMatches(Id % 2 == 0, TARGET.Devices)");
}
