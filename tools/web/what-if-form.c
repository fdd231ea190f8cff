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
    g_string_replace(line, "\r\n", "\n", 0);
    g_string_replace(line, "\\\n", " ", 0);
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

/* A comment that ended with its line would take in the lines that are joined to it. */
static bool joining_changes(const char *lines, const Expr *joined)
{
    g_autoptr(ConstExpr) apart = expr_parse(lines, strlen(lines), SYNTAX_OLD, NULL, NULL);
    return apart != NULL && !expr_equal(apart, joined);
}

static void read_syntax(Page *page, WhatIfForm *form, Field *field)
{
    const char *text = field->typed, *comment = strstr(text, "//");
    size_t at = 0;
    g_autoptr(GError) error = NULL;
    g_autoptr(ConstExpr) expr = expr_parse(text, strlen(text), SYNTAX_OLD, &at, &error);
    if (expr == NULL)
        blame(form, field, at,
              page_text(page, "At character %ld: %s.", g_utf8_strlen(text, (gssize)at) + 1,
                        (guchar)text[at] >= 0x80 ? "this is no plain character; type it again"
                                                 : error->message));
    else if (comment != NULL && joining_changes(page_parameter(page, field->key), expr))
        blame(form, field, comment - text,
              "The lines are joined, so this comment would hide the rest. Remove it.");
    else
        add_line(page, form, field->key, text);
}

static void read_expression(Page *page, WhatIfForm *form, Field *field)
{
    const char *text = field->typed;
    size_t length = strlen(text);
    MacroReference macro;
    if (length > LONGEST_EXPRESSION) {
        blame(form, field, length, page_text(page, "This is longer than %d bytes.", LONGEST_EXPRESSION));
    } else if (macro_reference_next(text, &macro)) {
        blame(form, field, macro.start - text, "Macros are not expanded here. Write out the value.");
    } else if (g_str_has_suffix(text, "\\")) {
        blame(form, field, length - 1, "A line of the configuration cannot end in a backslash.");
    } else if (length > 0) {
        read_syntax(page, form, field);
    } else {
        add_line(page, form, field->key, "");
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

static void note_unknown_keys(Page *page, WhatIfForm *form)
{
    const GroupTree *tree = page->reading->inquiry->negotiation->policy->groups;
    for (const struct evkeyval *pair = page->query.tqh_first; pair != NULL; pair = pair->next.tqe_next) {
        const char *key = pair->key;
        const char *group = g_str_has_prefix(key, "quota.") || g_str_has_prefix(key, "surplus.")
                                ? strchr(key, '.') + 1
                                : NULL;
        bool is_known = g_str_equal(key, "token") || (group != NULL && group_tree_find(tree, group) != NULL);
        for (size_t i = 0; i < EXPRESSION_FIELDS; i++)
            is_known |= g_ascii_strcasecmp(key, form->expressions[i].key) == 0;
        if (is_known)
            continue;
        g_autofree char *hint = group != NULL ? group_tree_hint(tree, group) : NULL;
        g_ptr_array_add(form->unknown,
                        (void *)page_text(page, "%s is no field, and was not tried%s", key, hint ?: ""));
    }
}

WhatIfForm *what_if_form_read(Page *page)
{
    static const char *const knobs[EXPRESSION_FIELDS] = {
        "NEGOTIATOR_PRE_JOB_RANK", "NEGOTIATOR_POST_JOB_RANK", "PREEMPTION_REQUIREMENTS", "PREEMPTION_RANK"};
    WhatIfForm *form = g_new(WhatIfForm, 1);
    *form = (WhatIfForm){.groups = g_array_new(false, false, sizeof(GroupFields)),
                         .unknown = g_ptr_array_new(),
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
    note_unknown_keys(page, form);
    return form;
}

void what_if_form_free(WhatIfForm *form)
{
    g_array_unref(form->groups);
    g_ptr_array_unref(form->lines);
    g_ptr_array_unref(form->unknown);
    g_free(form);
}
