#include "tools/web/what-if-form.h"

#include <math.h>
#include <string.h>

enum {
    /* docs/web.md states it. */
    LONGEST_EXPRESSION = 8192
};

bool what_if_is_asked(const Page *page)
{
    for (const struct evkeyval *pair = page->query.tqh_first; pair != NULL; pair = pair->next.tqe_next)
        if (!g_str_equal(pair->key, "token"))
            return true;
    return false;
}

static const Config *config_of(const Page *page)
{
    return page->reading->inquiry->snapshot->config;
}

/* A definition is one line. */
static const char *as_one_line(Page *page, const char *text)
{
    g_autoptr(GString) line = g_string_new(text);
    g_string_replace(line, "\r\n", " ", 0);
    return page_text(page, "%s", g_strstrip(g_strdelimit(line->str, "\r\n\t\f\v", ' ')));
}

static Field field_of(Page *page, const char *key, const char *present)
{
    return (Field){key, as_one_line(page, present),
                   .typed = as_one_line(page, page_parameter(page, key) ?: present)};
}

static void add_line(Page *page, WhatIfForm *form, const char *knob, const char *value)
{
    const char *name = config_name_in_effect(config_of(page), knob);
    g_ptr_array_add(form->lines, (void *)page_text(page, "%s =%s%s", name, *value != '\0' ? " " : "", value));
}

static void blame(WhatIfForm *form, Field *field, size_t at, const char *fault)
{
    field->fault = fault;
    field->fault_at = MIN(at, strlen(field->typed));
    form->faults++;
}

static void read_expression(Page *page, WhatIfForm *form, Field *field)
{
    const char *text = field->typed;
    size_t length = strlen(text), at = 0;
    MacroReference macro;
    g_autoptr(GError) error = NULL;
    if (length > LONGEST_EXPRESSION) {
        blame(form, field, length, page_text(page, "This is longer than %d bytes.", LONGEST_EXPRESSION));
    } else if (macro_reference_next(text, &macro)) {
        blame(form, field, macro.start - text, "Macros are not expanded here. Write out the value.");
    } else if (g_str_has_suffix(text, "\\")) {
        blame(form, field, length - 1, "A line of the configuration cannot end in a backslash.");
    } else {
        expr_unref(length > 0 ? expr_parse(text, length, SYNTAX_OLD, &at, &error) : NULL);
        if (error != NULL)
            blame(form, field, at,
                  page_text(page, "At character %ld: %s.", g_utf8_strlen(text, (gssize)at) + 1,
                            error->message));
        else
            add_line(page, form, field->key, text);
    }
}

static const char *quota_text(Page *page, const Group *group)
{
    return group->quota_kind == QUOTA_UNSET    ? ""
           : group->quota_kind == QUOTA_STATIC ? page_text(page, "%.12g", group->configured)
                                               : page_text(page, "%.12g%%", 100 * group->configured);
}

static void read_quota(Page *page, WhatIfForm *form, Field *field, const Group *group)
{
    char *end = NULL;
    double number = g_ascii_strtod(field->typed, &end);
    bool has_number = end > field->typed;
    end += strspn(end, " ");
    bool is_percentage = has_number && *end == '%';
    if (end[is_percentage] != '\0' || !isfinite(number) || number < 0 || (is_percentage && number > 100)) {
        blame(form, field, 0, "Give a slot weight, such as 40, or a percentage up to 100%.");
        return;
    }
    const char *const knobs[] = {page_text(page, "GROUP_QUOTA_%s", group->name),
                                 page_text(page, "GROUP_QUOTA_DYNAMIC_%s", group->name)};
    for (size_t i = 0; i < G_N_ELEMENTS(knobs); i++) {
        if (has_number && i == is_percentage)
            add_line(page, form, knobs[i], page_text(page, "%.12g", is_percentage ? number / 100 : number));
        else if (config_has_text(config_of(page), knobs[i]))
            add_line(page, form, knobs[i], "");
    }
}

static void read_group(Page *page, WhatIfForm *form, const Group *group)
{
    GroupFields fields = {group,
                          field_of(page, page_text(page, "quota.%s", group->name), quota_text(page, group)),
                          field_of(page, page_text(page, "surplus.%s", group->name),
                                   group->accepts_surplus ? "true" : "false")};
    if (field_is_changed(&fields.quota))
        read_quota(page, form, &fields.quota, group);
    if (!g_str_equal(fields.surplus.typed, "true") && !g_str_equal(fields.surplus.typed, "false"))
        blame(form, &fields.surplus, 0, "Choose yes or no.");
    else if (field_is_changed(&fields.surplus))
        add_line(page, form, page_text(page, "GROUP_ACCEPT_SURPLUS_%s", group->name), fields.surplus.typed);
    g_array_append_val(form->groups, fields);
    const GroupTree *tree = page->reading->inquiry->negotiation->policy->groups;
    for (uint32_t i = 0; i < group->child_count; i++)
        read_group(page, form, &tree->groups[group->first_child + i]);
}

WhatIfForm *what_if_form_read(Page *page)
{
    static const char *const knobs[EXPRESSION_FIELDS] = {
        "NEGOTIATOR_PRE_JOB_RANK", "NEGOTIATOR_POST_JOB_RANK", "PREEMPTION_REQUIREMENTS", "PREEMPTION_RANK"};
    WhatIfForm *form = g_new(WhatIfForm, 1);
    *form = (WhatIfForm){.groups = g_array_new(false, false, sizeof(GroupFields)),
                         .lines = g_ptr_array_new_null_terminated(0, NULL, true)};
    for (size_t i = 0; i < EXPRESSION_FIELDS; i++) {
        g_autofree char *present = config_expand(config_of(page), knobs[i], NULL);
        form->expressions[i] = field_of(page, knobs[i], present ?: "");
        if (field_is_changed(&form->expressions[i]))
            read_expression(page, form, &form->expressions[i]);
    }
    const Group *root = page->reading->inquiry->negotiation->policy->groups->groups;
    for (uint32_t i = 0; i < root->child_count; i++)
        read_group(page, form, root + root->first_child + i);
    return form;
}

void what_if_form_free(WhatIfForm *form)
{
    g_array_unref(form->groups);
    g_ptr_array_unref(form->lines);
    g_free(form);
}
