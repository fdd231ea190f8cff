/* Functions of time. The present is the evaluator's, never the system's. */
#include "classad/builtins/builtins.h"

#include <math.h>

enum {
    CALENDAR_STEPS = 16, /* what a conversion by the C library, or making a small ad, costs */
    FORMATTED_BYTES = 1024,
};

static Value present(const BuiltinCall *call)
{
    return value_local_time((double)evaluator_read_clock(call->evaluator));
}

Value builtin_time(const BuiltinCall *call)
{
    return value_integer(evaluator_read_clock(call->evaluator));
}

Value builtin_day_time(const BuiltinCall *call)
{
    Value now = present(call);
    if (now.type == VALUE_ERROR)
        return now;
    struct tm fields = absolute_time_fields(now);
    return value_relative_time(fields.tm_hour * SECONDS_PER_HOUR + fields.tm_min * SECONDS_PER_MINUTE +
                               fields.tm_sec);
}

Value builtin_time_zone_offset(const BuiltinCall *call)
{
    Value now = present(call);
    return now.type == VALUE_ERROR ? now : value_relative_time(now.offset);
}

/* An integer, a real or a relative time. */
static bool seconds_of(Value value, double *seconds)
{
    if (value.type == VALUE_RELATIVE_TIME)
        value = value_real(value.real);
    return value.type != VALUE_BOOLEAN && value_to_number(value, seconds);
}

Value builtin_abs_time(const BuiltinCall *call)
{
    if (call->count == 0)
        return present(call);
    Value time = call->arguments[0];
    double offset = 0;
    double seconds = 0;
    if (call->count > 1 && !seconds_of(call->arguments[1], &offset))
        return VALUE_OF_ERROR;
    evaluator_spend(call->evaluator, CALENDAR_STEPS);
    if (time.type == VALUE_UNDEFINED || time.type == VALUE_ABSOLUTE_TIME)
        return time;
    if (time.type == VALUE_STRING)
        return absolute_time_parse(time.string);
    if (!seconds_of(time, &seconds))
        return VALUE_OF_ERROR;
    return call->count > 1 ? value_absolute_time(seconds, offset) : value_local_time(seconds);
}

/* As in HTCondor, text gives a real number of seconds, and a number gives a relative time. */
Value builtin_rel_time(const BuiltinCall *call)
{
    Value time = call->arguments[0];
    if (time.type == VALUE_STRING) {
        time = relative_time_parse(time.string);
        return time.type == VALUE_ERROR ? time : value_real(time.real);
    }
    if (time.type == VALUE_ABSOLUTE_TIME)
        time = value_integer(time.integer);
    double seconds = 0;
    return seconds_of(time, &seconds) ? value_relative_time(seconds) : VALUE_OF_ERROR;
}

/* An absolute time is read in the local zone, whatever its own offset. */
Value builtin_time_field(const BuiltinCall *call)
{
    Value time = call->arguments[0];
    if (time.type == VALUE_RELATIVE_TIME && call->variant >= FIELD_DAYS) {
        Span span = span_of(time.real);
        int64_t fields[] = {span.days, span.hours, span.minutes, span.seconds};
        return value_integer(fields[call->variant - FIELD_DAYS] * (time.real < 0 ? -1 : 1));
    }
    if (time.type != VALUE_ABSOLUTE_TIME || call->variant == FIELD_DAYS)
        return VALUE_OF_ERROR;
    struct tm local;
    localtime_r(&(time_t){time.integer}, &local);
    int fields[] = {
        [FIELD_YEAR] = local.tm_year + 1900, [FIELD_MONTH] = local.tm_mon + 1,
        [FIELD_DAY_OF_YEAR] = local.tm_yday, [FIELD_DAY_OF_MONTH] = local.tm_mday,
        [FIELD_DAY_OF_WEEK] = local.tm_wday, [FIELD_HOURS] = local.tm_hour,
        [FIELD_MINUTES] = local.tm_min,      [FIELD_SECONDS] = local.tm_sec,
    };
    return value_integer(fields[call->variant]);
}

/* An absolute time, or a number of seconds as a local time. */
static Value instant_of(Value value)
{
    if (value.type == VALUE_INTEGER || value.type == VALUE_REAL)
        return value_local_time(value.type == VALUE_REAL ? value.real : (double)value.integer);
    return value.type == VALUE_ABSOLUTE_TIME ? value : VALUE_OF_ERROR;
}

static void split_instant(AdBuilder *parts, Value time)
{
    struct tm fields = absolute_time_fields(time);
    ad_builder_set_string(parts, NAME("Type"), "AbsoluteTime");
    ad_builder_set(parts, NAME("Year"), value_integer(fields.tm_year + 1900));
    ad_builder_set(parts, NAME("Month"), value_integer(fields.tm_mon + 1));
    ad_builder_set(parts, NAME("Day"), value_integer(fields.tm_mday));
    ad_builder_set(parts, NAME("Hours"), value_integer(fields.tm_hour));
    ad_builder_set(parts, NAME("Minutes"), value_integer(fields.tm_min));
    ad_builder_set(parts, NAME("Seconds"), value_integer(fields.tm_sec));
    ad_builder_set(parts, NAME("Offset"), value_integer(time.offset));
}

/* The first part that is not zero carries the sign. */
static void split_span(AdBuilder *parts, double seconds)
{
    Span span = span_of(seconds);
    const Name *names[] = {NAME("Days"), NAME("Hours"), NAME("Minutes")};
    int64_t amounts[] = {span.days, span.hours, span.minutes};
    int sign = seconds < 0 ? -1 : 1;
    ad_builder_set_string(parts, NAME("Type"), "RelativeTime");
    for (size_t i = 0; i < G_N_ELEMENTS(amounts); i++) {
        ad_builder_set(parts, names[i], value_integer(amounts[i] * sign));
        sign = amounts[i] != 0 ? 1 : sign;
    }
    ad_builder_set(parts, NAME("Seconds"), value_real((span.seconds + span.fraction) * sign));
}

Value builtin_split_time(const BuiltinCall *call)
{
    Value time = call->arguments[0];
    if (time.type != VALUE_RELATIVE_TIME)
        time = instant_of(time);
    if (time.type == VALUE_ERROR || !evaluator_spend(call->evaluator, (size_t)4 * CALENDAR_STEPS))
        return VALUE_OF_ERROR;
    AdBuilder *parts = ad_builder_new(NULL);
    if (time.type == VALUE_RELATIVE_TIME)
        split_span(parts, time.real);
    else
        split_instant(parts, time);
    const Expr *kept = evaluator_keep(call->evaluator, expr_new_ad(ad_builder_end(parts)));
    return evaluator_ad(call->evaluator, expr_ad(kept), NULL);
}

static int part_of(const BuiltinCall *call, const Name *name, int fallback)
{
    Value part = interpret_binding(call->evaluator, lookup_own(call->evaluator, call->arguments[0].ad, name));
    return part.type == VALUE_INTEGER ? (int)CLAMP(part.integer, -1000000, 1000000) : fallback;
}

/* From an ad such as splitTime() gives. */
static Value instant_from_parts(const BuiltinCall *call)
{
    struct tm fields = {
        .tm_year = part_of(call, NAME("Year"), 1900) - 1900,
        .tm_mon = part_of(call, NAME("Month"), 1) - 1,
        .tm_mday = part_of(call, NAME("Day"), 1),
        .tm_hour = part_of(call, NAME("Hours"), 0),
        .tm_min = part_of(call, NAME("Minutes"), 0),
        .tm_sec = part_of(call, NAME("Seconds"), 0),
    };
    int offset = part_of(call, NAME("Offset"), 0);
    return value_absolute_time((double)(timegm(&fields) - offset), offset);
}

Value builtin_format_time(const BuiltinCall *call)
{
    Value time = call->count == 0                      ? present(call)
                 : call->arguments[0].type == VALUE_AD ? instant_from_parts(call)
                                                       : instant_of(call->arguments[0]);
    if (time.type == VALUE_ERROR || !evaluator_spend(call->evaluator, CALENDAR_STEPS))
        return VALUE_OF_ERROR;
    struct tm fields;
    localtime_r(&(time_t){time.integer}, &fields);
    if (fields.tm_gmtoff != time.offset) {
        fields = absolute_time_fields(time);
        fields.tm_gmtoff = time.offset;
        fields.tm_zone = time.offset == 0 ? "UTC" : " ";
    }
    char text[FORMATTED_BYTES];
    size_t length = strftime(text, sizeof text, call_string(call, 1, "%c"), &fields);
    return evaluator_string(call->evaluator, text, length);
}

Value builtin_interval(const BuiltinCall *call)
{
    Value whole = value_to_integer(call->arguments[0]);
    Value time = whole.type == VALUE_INTEGER ? value_relative_time((double)whole.integer) : VALUE_OF_ERROR;
    if (time.type == VALUE_ERROR)
        return time;
    Span span = span_of(time.real);
    GString *text = g_string_append(evaluator_buffer(call->evaluator), time.real < 0 ? "-" : "");
    if (span.days > 0)
        g_string_append_printf(text, "%d+%02d:%02d:%02d", span.days, span.hours, span.minutes, span.seconds);
    else if (span.hours > 0)
        g_string_append_printf(text, "%d:%02d:%02d", span.hours, span.minutes, span.seconds);
    else if (span.minutes > 0)
        g_string_append_printf(text, "%d:%02d", span.minutes, span.seconds);
    else
        g_string_append_printf(text, "%d", span.seconds);
    return call_finish_text(call, text);
}
