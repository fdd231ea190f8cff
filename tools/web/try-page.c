/* The form of a what-if, beside its result. */
#include "tools/web/routes.h"
#include "tools/web/what-if-result.h"

#include <string.h>

enum {
    /* Without a script, a browser puts every field in the address. The shallowest groups get one. */
    MOST_UNCHANGED_GROUPS = 150
};

/* The attributes that a field of any kind has. */
static void write_attributes(Page *page, const Field *field)
{
    page_printf(page, " id='%s' name='%s' data-present='%s'", field->key, field->key, field->present);
    if (field->fault != NULL)
        page_printf(page, " aria-invalid='true' aria-describedby='fault.%s'", field->key);
}

static void write_marked(Page *page, const Field *field)
{
    const char *rest = field->typed + field->fault_at;
    size_t length = strspn(rest, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_") ?: *rest != '\0';
    while ((rest[length] & 0xc0) == 0x80)
        length++;
    page_printf(page, "<pre class='marked'><span>%s</span><mark>%s</mark>%s</pre>",
                page_text(page, "%.*s", (int)field->fault_at, field->typed),
                length > 0 ? page_text(page, "%.*s", (int)length, rest) : " ", rest + length);
}

static void write_fault(Page *page, const Field *field)
{
    if (field->fault != NULL)
        page_printf(page, "<p class='fault' id='fault.%s'>%s</p>", field->key, field->fault);
}

static void write_expression(Page *page, const Field *field)
{
    page_printf(
        page, "<div class='field'><label for='%s'><code>%s</code>%s</label><p class='note'>%s</p>\n<textarea",
        field->key, field->key, field_is_changed(field) ? " · changed" : "", knob_find(field->key)->help);
    write_attributes(page, field);
    page_printf(page, " rows='3' spellcheck='false' autocapitalize='off'>%s</textarea>", field->typed);
    if (field->fault != NULL)
        write_marked(page, field);
    write_fault(page, field);
    page_printf(page, "</div>\n");
}

static void write_group(Page *page, const GroupFields *fields)
{
    const char *name = fields->group->name;
    page_printf(page, "<tr><th>%s%s</th><td><input", name,
                field_is_changed(&fields->quota) || field_is_changed(&fields->surplus) ? " · changed" : "");
    write_attributes(page, &fields->quota);
    page_printf(page, " value='%s' size='6' aria-label='Quota of %s'>", fields->quota.typed, name);
    write_fault(page, &fields->quota);
    page_printf(page, "</td><td><select");
    write_attributes(page, &fields->surplus);
    page_printf(page, " aria-label='Whether %s takes surplus'><option value='false'>No</option>", name);
    page_printf(page, "<option value='true'%s>Yes</option></select>",
                g_str_equal(fields->surplus.typed, "true") ? " selected" : "");
    write_fault(page, &fields->surplus);
    page_printf(page, "</td></tr>\n");
}

static void write_groups(Page *page, const GArray *groups)
{
    page_printf(
        page,
        "<h2>Quotas</h2><p class='note'>A slot weight, or a percentage of what the parent has left.</p>\n");
    page_begin_table(page, "quotas", "Group", "Quota", "Takes surplus", NULL);
    guint shown = 0;
    for (guint i = 0; i < groups->len; i++) {
        const GroupFields *fields = &g_array_index(groups, GroupFields, i);
        if (fields->group->index <= MOST_UNCHANGED_GROUPS ||
            page_parameter(page, fields->quota.key) != NULL || field_is_changed(&fields->surplus)) {
            write_group(page, fields);
            shown++;
        }
    }
    page_end_table(page);
    if (shown < groups->len)
        page_printf(page,
                    "<p class='note'>For one of the %u other groups, add <code>&amp;quota.GROUP=40</code> to "
                    "the address.</p>\n",
                    groups->len - shown);
}

static void write_form(Page *page, const WhatIfForm *form)
{
    page_begin_form(page, "/try#result", "what-if");
    page_printf(page, "<section><h2>Ranks</h2>\n");
    for (size_t i = 0; i < EXPRESSION_FIELDS; i++)
        write_expression(page, &form->expressions[i]);
    if (form->groups->len > 0)
        write_groups(page, form->groups);
    page_printf(page,
                "<div class='actions'><button class='primary'>Try it</button> <a href='%s'>Start "
                "again</a></div></section></form>\n",
                page_address(page, "/try", NULL));
}

void try_page(Page *page)
{
    g_autoptr(WhatIfForm) form = what_if_form_read(page);
    page_heading(page, NULL, "Try it");
    page_printf(page, "<p class='intro'>See what the next cycle would do under another rank or quota. The "
                      "pool is not changed.</p>\n"
                      "<div class='columns trial'>");
    write_form(page, form);
    page_printf(page, "<div id='result' tabindex='-1'>\n");
    page_warnings(page, "about the address", form->unknown);
    if (form->faults > 0) {
        page->status = STATUS_BAD_REQUEST;
        page_printf(page,
                    "<p class='verdict failed'>Nothing was tried: the form has %s, marked in place.</p>\n",
                    counted(form->faults, "mistake").text);
    } else if (form->lines->len > 0) {
        what_if_result_write(page, form);
    } else {
        page_empty(page, "Change a field and choose Try it. This will show which jobs move, who gains and "
                         "who loses, and the "
                         "lines for the configuration.");
    }
    page_printf(page, "</div></div>\n");
}
