/* A configuration's defaults and getters. */
#include "config/builtins.h"
#include "config/config-private.h"
#include "config/knobs.h"
#include "config/templates.h"

#include <string.h>

static const char *default_value(const char *name, void *data)
{
    static const char default_prefix[] = "DEFAULT.";
    const Config *config = data;
    if (g_ascii_strncasecmp(name, default_prefix, strlen(default_prefix)) == 0)
        name += strlen(default_prefix);
    const Knob *knob = knob_find(name);
    if (knob != NULL && *knob->default_value != '\0')
        return knob->default_value;
    if (macro_name_equal(name, "LOCALNAME"))
        return config->local_name ? config->local_name : "$(SUBSYSTEM)";
    if (macro_name_equal(name, "CONFIG_ROOT"))
        return config->root;
    return builtin_macro(config->macros, name);
}

static void keep_warning(MacroOrigin origin, const char *message, void *data)
{
    Config *config = data;
    g_autofree char *place = macro_origin_text(origin);
    g_ptr_array_add(config->warnings, g_strdup_printf("%s: %s", place, message));
}

static MacroOrigin keep_origin(Config *config, MacroOrigin origin)
{
    return (MacroOrigin){g_string_chunk_insert_const(config->texts, origin.source), origin.line};
}

static void keep_extension(MacroOrigin origin, const char *form, const char *remedy, void *data)
{
    Config *config = data;
    g_array_append_vals(config->extensions, &(Extension){keep_origin(config, origin), form, remedy}, 1);
}

/* One of Haggle's templates may use another, and then has the same origin. */
static bool follows_guarded_use(const Config *config, MacroOrigin origin)
{
    const GArray *uses = config->template_uses;
    const TemplateUse *last = uses->len > 0 ? &g_array_index(uses, TemplateUse, uses->len - 1) : NULL;
    return last != NULL && last->is_guarded && last->origin.line == origin.line &&
           g_str_equal(last->origin.source, origin.source);
}

static const char *find_template(const char *category, const char *name, MacroOrigin origin, void *data)
{
    Config *config = data;
    const Template *template = template_find(category, name);
    if (origin.source == NULL) {
        if (template != NULL && !g_ptr_array_find(config->asked_about, template, NULL))
            g_ptr_array_add(config->asked_about, (void *)template);
        return template ? template->text : NULL;
    }
    g_autofree char *place = macro_origin_text(origin);
    g_autofree char *description = g_strdup_printf("%s: use %s : %s", place, category, name);
    TemplateUse use = {
        .category = g_string_chunk_insert_const(config->texts, category),
        .name = g_string_chunk_insert_const(config->texts, name),
        .description = g_string_chunk_insert_const(config->texts, description),
        .origin = keep_origin(config, origin),
        .is_guarded =
            g_ptr_array_find(config->asked_about, template, NULL) || follows_guarded_use(config, origin),
    };
    g_array_append_val(config->template_uses, use);
    return template ? template->text : NULL;
}

Config *config_new(void)
{
    Config *config = g_new0(Config, 1);
    config->macros = macros_new();
    macros_set_fallback(config->macros, default_value, config);
    macros_add_prefix(config->macros, "NEGOTIATOR");
    config->dialect = (MacroDialect){.find_template = find_template,
                                     .warn = keep_warning,
                                     .note_extension = keep_extension,
                                     .data = config};
    config->warnings = g_ptr_array_new_null_terminated(1, g_free, true);
    config->template_uses = g_array_new(false, false, sizeof(TemplateUse));
    config->extensions = g_array_new(false, false, sizeof(Extension));
    config->asked_about = g_ptr_array_new();
    config->texts = g_string_chunk_new(256);
    return config;
}

void config_free(Config *config)
{
    if (config == NULL)
        return;
    macros_free(config->macros);
    g_ptr_array_unref(config->warnings);
    g_array_unref(config->template_uses);
    g_array_unref(config->extensions);
    g_ptr_array_unref(config->asked_about);
    g_string_chunk_free(config->texts);
    g_free(config->local_name);
    g_free(config->root);
    g_free(config);
}

const char *const *config_warnings(const Config *config)
{
    return (const char *const *)config->warnings->pdata;
}

const char *config_unknown_template(const Config *config, const char *category)
{
    for (guint i = 0; i < config->template_uses->len; i++) {
        const TemplateUse *use = &g_array_index(config->template_uses, TemplateUse, i);
        if (macro_name_equal(use->category, category) && template_find(category, use->name) == NULL)
            return use->description;
    }
    return NULL;
}

const TemplateUse *config_template_uses(const Config *config, size_t *count)
{
    *count = config->template_uses->len;
    return (const TemplateUse *)config->template_uses->data;
}

const Extension *config_extensions(const Config *config, size_t *count)
{
    *count = config->extensions->len;
    return (const Extension *)config->extensions->data;
}

bool config_read_file(Config *config, const char *path, GError **error)
{
    return macros_read_file(config->macros, &config->dialect, path, error);
}

bool config_read_text(Config *config, const char *source, const char *text, GError **error)
{
    return macros_read_text(config->macros, &config->dialect, source, text, error);
}

const char *config_name_in_effect(const Config *config, const char *knob)
{
    const Macro *macro = macros_lookup(config->macros, knob);
    return macro ? macro->name : knob;
}

MacroOrigin config_macro_origin(const Config *config, const char *knob)
{
    const Macro *macro = macros_lookup(config->macros, knob);
    return macro ? macro->origin : (MacroOrigin){"default", 0};
}

char *config_origin(const Config *config, const char *knob)
{
    return macro_origin_text(config_macro_origin(config, knob));
}

static bool blame(const Config *config, const char *knob, GError **error)
{
    g_prefix_error(error, "%s: ", knob);
    return macro_origin_blame(config_macro_origin(config, knob), error);
}

static char *expand_value(const Config *config, const char *knob, const char *value, GError **error)
{
    char *text = macros_expand(config->macros, value ? value : "", error);
    if (text != NULL)
        return g_strstrip(text);
    blame(config, knob, error);
    return NULL;
}

const char *config_raw_value(const Config *config, const char *knob)
{
    return macros_raw_value(config->macros, knob);
}

char *config_expand(const Config *config, const char *knob, GError **error)
{
    return expand_value(config, knob, config_raw_value(config, knob), error);
}

char *config_undefined_reference(const Config *config, const char *knob)
{
    const char *text = config_raw_value(config, knob);
    for (MacroReference reference; text != NULL && macro_reference_next(text, &reference);
         text = reference.close) {
        g_autofree char *name = g_strndup(reference.body, reference.close - reference.body);
        if (reference.start[1] == '(' && macro_name_is_valid(name) && !macro_name_equal(name, "DOLLAR") &&
            config_raw_value(config, name) == NULL)
            return g_steal_pointer(&name);
    }
    return NULL;
}

/* As in HTCondor, emptying a number or a boolean brings back its default. */
static char *expand_scalar(const Config *config, const char *knob, GError **error)
{
    g_autofree char *text = config_expand(config, knob, error);
    const Knob *row = text != NULL && *text == '\0' ? knob_find(knob) : NULL;
    return row ? expand_value(config, knob, row->default_value, error) : g_steal_pointer(&text);
}

static bool wrong_type(const Config *config, const char *knob, const char *text, const char *wanted,
                       GError **error)
{
    const char *hint = strchr(text, '#') ? " (a comment needs a line of its own)" : "";
    macro_fail(error, CONFIG_ERROR_INVALID, "\"%.200s\" is not %s%s", text, wanted, hint);
    return blame(config, knob, error);
}

bool config_get_string(const Config *config, const char *knob, char **value, GError **error)
{
    g_autofree char *text = config_expand(config, knob, error);
    if (text == NULL)
        return false;
    if (*text != '\0')
        *value = g_steal_pointer(&text);
    return true;
}

bool config_get_list(const Config *config, const char *knob, GStrv *value, GError **error)
{
    g_autofree char *text = config_expand(config, knob, error);
    if (text != NULL && *text != '\0')
        *value = macro_split_list(text);
    return text != NULL;
}

bool config_get_boolean(const Config *config, const char *knob, bool *value, GError **error)
{
    g_autofree char *text = expand_scalar(config, knob, error);
    return text != NULL && (*text == '\0' || macro_text_to_boolean(text, config_user_maps(config), value) ||
                            wrong_type(config, knob, text, "true or false", error));
}

bool config_get_number(const Config *config, const char *knob, double *value, GError **error)
{
    g_autofree char *text = expand_scalar(config, knob, error);
    return text != NULL && (*text == '\0' || macro_text_to_number(text, config_user_maps(config), value) ||
                            wrong_type(config, knob, text, "a number", error));
}

bool config_get_expr(const Config *config, const char *knob, const Expr **value, GError **error)
{
    g_autofree char *text = config_expand(config, knob, error);
    if (text == NULL || *text == '\0')
        return text != NULL;
    g_autoptr(GError) failure = NULL;
    size_t offset = 0;
    const Expr *expr = expr_parse(text, strlen(text), SYNTAX_OLD, &offset, &failure);
    if (expr != NULL) {
        *value = expr;
        return true;
    }
    g_autofree char *wanted =
        g_strdup_printf("an expression: at character %zu, %s", offset + 1, failure->message);
    return wrong_type(config, knob, text, wanted, error);
}

bool config_check_type(const Config *config, const char *knob, KnobType type, GError **error)
{
    bool truth = false;
    double number = 0;
    g_autoptr(ConstExpr) expr = NULL;
    g_autofree char *text = NULL;
    switch (type) {
    case KNOB_BOOLEAN:
        return config_get_boolean(config, knob, &truth, error);
    case KNOB_NUMBER:
        return config_get_number(config, knob, &number, error);
    case KNOB_EXPR:
        return config_get_expr(config, knob, &expr, error);
    default:
        return config_get_string(config, knob, &text, error);
    }
}

bool config_is_set(const Config *config, const char *knob)
{
    return macros_lookup(config->macros, knob) != NULL;
}

bool config_has_text(const Config *config, const char *knob)
{
    g_autofree char *text = config_expand(config, knob, NULL);
    return text != NULL && *text != '\0';
}

GStrv config_names(const Config *config)
{
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    for (size_t i = 0; i < macros_count(config->macros); i++) {
        const Macro *macro = macros_at(config->macros, i);
        const char *name = macros_strip_prefix(config->macros, macro->name);
        if (macros_lookup(config->macros, name) == macro)
            g_strv_builder_add(names, name);
    }
    return g_strv_builder_end(names);
}
