#include "negotiator/result/result-ads.h"

#include <math.h>
#include <string.h>

RecordFields group_fields(const GroupRecord *record)
{
    const Group *group = record->group;
    const char *surplus = group->autoregroup ? "regroup" : group->accepts_surplus ? "byquota" : "no";
    return (RecordFields){{
        {value_cstring(group->name), NAME("Name"), "name", "Group", NULL},
        {value_cstring(surplus), .accounting = NAME("SurplusPolicy")},
        {value_boolean(group->quota_kind == QUOTA_DYNAMIC), .attribute = NAME("DynamicQuota")},
        {value_real(group->configured), NAME("ConfigQuota"), .accounting = NAME("ConfigQuota")},
        {value_real(record->subtree_quota), NAME("SubtreeQuota"), .accounting = NAME("SubtreeQuota")},
        {value_real(record->quota), NAME("EffectiveQuota"), "quota", "Quota", NAME("EffectiveQuota")},
        {value_real(record->cap), .attribute = NAME("Cap")},
        {value_real(record->demand), NAME("Demand"), "demand", "Demand", NAME("Requested")},
        {value_real(record->wanted), .attribute = NAME("Wanted")},
        {value_real(record->allocated), .attribute = NAME("Allocated")},
        {value_real(record->first_allocated), NAME("FirstAllocated"), "allocated", "Allocated", NULL},
        {value_real(record->surplus_received), .attribute = NAME("SurplusReceived")},
        {value_real(record->surplus_given), .attribute = NAME("SurplusGiven")},
        {value_real(MIN(record->sort_key, G_MAXFLOAT)), .accounting = NAME("GroupSortKey")},
        {value_integer(record->place), .attribute = NAME("Place")},
        {value_real(record->usage_before), NAME("UsageBefore"), "had", "Had", NULL},
        {value_real(record->usage), NAME("Usage"), "usage", "Has", NULL},
        {value_real(record->subtree_usage), .attribute = NAME("SubtreeUsage")},
        {value_real(record->swept), .attribute = NAME("Swept")},
        {value_integer(record->waiting), NAME("WaitingJobs"), "waiting", "Waiting", NULL},
        {value_cstring(group_bound_name(record->bound)), NAME("Bound"), "bound", "Bound by", NULL},
        {record->capped_by ? value_cstring(record->capped_by->name) : VALUE_OF_UNDEFINED,
         .attribute = NAME("CappedBy")},
    }};
}

RecordFields submitter_fields(const SubmitterRecord *record)
{
    return (RecordFields){{
        {value_cstring(record->name), NAME("Name"), "name", "Submitter", NULL},
        {value_cstring(record->group->name), NAME("Group"), .key = "group"},
        {value_integer(record->place), .attribute = NAME("Place")},
        {value_real(record->priority), NAME("Priority"), "priority", "Priority", NULL},
        {value_real(record->factor), .attribute = NAME("PriorityFactor")},
        {value_real(record->ceiling), .attribute = NAME("Ceiling")},
        {value_real(record->floor), .attribute = NAME("Floor")},
        {value_real(record->share), NAME("Share"), .accounting = NAME("SubmitterShare")},
        {value_real(record->usage_before), NAME("UsageBefore"), "had", "Had", NULL},
        {value_real(record->entitled), NAME("Entitled"), "entitled", "Entitled", NAME("SubmitterLimit")},
        {value_real(record->gained), NULL, "got", "Got", NULL},
        {value_real(record->lost), NULL, "lost", "Lost", NULL},
        {value_real(record->usage), NAME("Usage"), .key = "usage"},
        {value_integer(record->idle), .attribute = NAME("IdleJobs")},
        {value_integer(record->matched), .attribute = NAME("MatchedJobs")},
        {value_integer(submitter_started(record)), NULL, "matched", "Started", NULL},
        {value_integer(submitter_waiting(record)), NULL, "waiting", "Waiting", NULL},
    }};
}

/* A figure that is not finite, such as an absent ceiling, is left undefined. */
static const Ad *fields_to_ad(const char *type, RecordFields fields)
{
    AdBuilder *builder = ad_builder_new(NULL);
    ad_builder_set_string(builder, NAME("MyType"), type);
    for (const RecordField *field = fields.items; field < fields.items + MAX_RECORD_FIELDS; field++) {
        Value value = field->value;
        if (value.type == VALUE_REAL)
            value = isfinite(value.real) ? quantity_value(value.real) : VALUE_OF_UNDEFINED;
        if (field->attribute != NULL && value.type != VALUE_UNDEFINED)
            ad_builder_set(builder, field->attribute, value);
    }
    return ad_builder_end(builder);
}

const Ad *group_record_ad(const GroupRecord *record)
{
    return fields_to_ad("Group", group_fields(record));
}

const Ad *submitter_record_ad(const SubmitterRecord *record)
{
    return fields_to_ad("Submitter", submitter_fields(record));
}
