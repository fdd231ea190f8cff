#include "negotiator/ads/attributes.h"

#include "classad/job-status.h"
#include "classad/literal.h"
#include "classad/signals.h"
#include "negotiator/rules/topology.h"

#include <math.h>
#include <string.h>
#include <strings.h>

#define LIMIT_SEPARATORS ", \t\r\n"

static const AttributeRow rows[] = {
#define ATTRIBUTE(kind, name, type, scope, consequence) \
    {AD_##kind, name, ATTRIBUTE_##type, READS_##scope, consequence},
#include "negotiator/ads/attributes.def"
#undef ATTRIBUTE
};

const AttributeRow *attribute_table(size_t *count)
{
    *count = G_N_ELEMENTS(rows);
    return rows;
}

AdKinds ad_stated_kind(const Ad *ad)
{
    static const struct {
        const char *type;
        AdKinds kind;
    } types[] = {
        {"Job", AD_JOB},
        {"Machine", AD_SLOT},
        {"Slot", AD_SLOT},
        {"Accounting", AD_ACCOUNT},
        {"RuleNote", AD_ACCOUNT},
        {"MachineType", AD_SCENARIO},
        {"JobStream", AD_SCENARIO},
    };
    const char *type = literal_text(ad, NAME("MyType"));
    for (size_t i = 0; i < G_N_ELEMENTS(types); i++)
        if ((*type | ' ') == (*types[i].type | ' ') && strcasecmp(type, types[i].type) == 0)
            return types[i].kind;
    return *type != '\0' ? AD_OTHER : 0;
}

AdKinds ad_apparent_kinds(const Ad *ad)
{
    const struct {
        const Name *name;
        AdKinds kind;
    } marks[] = {
        {NAME("Cpus"), AD_SLOT},       {NAME("Memory"), AD_SLOT},       {NAME("Machine"), AD_SLOT},
        {NAME("State"), AD_SLOT},      {NAME("Start"), AD_SLOT},        {NAME("PartitionableSlot"), AD_SLOT},
        {NAME("Owner"), AD_JOB},       {NAME("User"), AD_JOB},          {NAME("JobStatus"), AD_JOB},
        {NAME("RequestCpus"), AD_JOB}, {NAME("Priority"), AD_ACCOUNT},  {NAME("PriorityFactor"), AD_ACCOUNT},
        {NAME("Cmd"), AD_JOB},         {NAME("RequestMemory"), AD_JOB}, {NAME("ClusterId"), AD_JOB},
        {NAME("Name1"), AD_ACCOUNT},   {NAME("Ceiling"), AD_ACCOUNT},
    };
    AdKinds kinds = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(marks); i++)
        kinds |= ad_lookup(ad, marks[i].name) != NULL ? marks[i].kind : 0;
    return kinds;
}

const char *attribute_type_text(AttributeType type)
{
    static const char *const texts[] = {
        [ATTRIBUTE_NUMBER] = "a number",
        [ATTRIBUTE_AMOUNT] = "a number from 0 up",
        [ATTRIBUTE_BOOLEAN] = "true or false",
        [ATTRIBUTE_STRING] = "a string",
        [ATTRIBUTE_LIST] = "a list",
        [ATTRIBUTE_IDS] = "a string or list of ids such as \"0,4\"",
        [ATTRIBUTE_LIMITS] = "a string of limits such as \"db, matlab:2\"",
        [ATTRIBUTE_TOPOLOGY] = "a list of cores with distinct thread ids below 8192, such as {{0,2}, {1,3}}",
        [ATTRIBUTE_PLACEMENT] = "\"any\", \"pack\", \"scatter\" or \"exclusive\"",
        [ATTRIBUTE_STATE] = "one of HTCondor's states, such as \"Unclaimed\" or \"Owner\"",
        [ATTRIBUTE_STATUS] = "a status from 1 to 7",
        [ATTRIBUTE_SIGNAL] = "a signal in quotes, such as \"SIGINT\"",
    };
    return texts[type];
}

bool attribute_type_is_text(AttributeType type)
{
    return type == ATTRIBUTE_STRING || type == ATTRIBUTE_IDS || type == ATTRIBUTE_LIMITS ||
           type == ATTRIBUTE_PLACEMENT || type == ATTRIBUTE_STATE || type == ATTRIBUTE_SIGNAL;
}

static bool is_among(const char *text, const char *const *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strcasecmp(text, words[i]) == 0)
            return true;
    return false;
}

bool attribute_may_be_undefined(const AttributeRow *row)
{
    static const char *const with_defaults[] = {"Cpus",        "Memory",        "Disk",
                                                "RequestCpus", "RequestMemory", "RequestDisk",
                                                "JobStatus",   "Requirements",  "Start"};
    return !is_among(row->name, with_defaults, G_N_ELEMENTS(with_defaults));
}

/* A name that no knob can spell has no limit, and a bad count would be taken for 1. */
static bool are_limits(const char *text)
{
    while (*(text += strspn(text, LIMIT_SEPARATORS)) != '\0') {
        const char *name = text;
        while (g_ascii_isalnum(*text) || *text == '_' || *text == '.' || *text == '-' || *text == '/')
            text++;
        if (text == name)
            return false;
        const char *colon = text + strspn(text, " \t");
        if (*colon == ':') {
            char *end;
            double count = g_ascii_strtod(colon + 1, &end);
            if (!(count > 0 && isfinite(count)))
                return false;
            text = end;
        }
        if (strchr(LIMIT_SEPARATORS, *text) == NULL)
            return false;
    }
    return true;
}

static bool text_is_allowed(AttributeType type, const char *text)
{
    static const char *const states[] = {"Unclaimed", "Claimed",  "Owner",    "Matched", "Preempting",
                                         "Drained",   "Backfill", "Shutdown", "Delete"};
    switch (type) {
    case ATTRIBUTE_LIMITS:
        return are_limits(text);
    case ATTRIBUTE_PLACEMENT:
        return is_among(text, placement_names, PLACEMENT_COUNT);
    case ATTRIBUTE_STATE:
        return is_among(text, states, G_N_ELEMENTS(states));
    case ATTRIBUTE_SIGNAL:
        return signal_number(text) != 0;
    default:
        return attribute_type_is_text(type);
    }
}

bool attribute_type_allows(AttributeType type, Value value)
{
    if (value.type == VALUE_STRING)
        return text_is_allowed(type, value.string);
    double number = NAN;
    value_to_number(value, &number);
    switch (type) {
    case ATTRIBUTE_NUMBER:
    case ATTRIBUTE_BOOLEAN:
        return !isnan(number);
    case ATTRIBUTE_AMOUNT:
        return number >= 0;
    case ATTRIBUTE_STATUS:
        return number >= JOB_IDLE && number <= JOB_SUSPENDED;
    case ATTRIBUTE_IDS:
        return value.type == VALUE_LIST || value.type == VALUE_INTEGER;
    case ATTRIBUTE_LIST:
        return value.type == VALUE_LIST;
    default:
        return false;
    }
}
