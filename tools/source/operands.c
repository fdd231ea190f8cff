#include "tools/source/operands.h"

#include "tools/command/command.h"

#include <string.h>

typedef const Expr *(*Condition)(const char *word);

static const Expr *equals(const Name *name, const Expr *value)
{
    return expr_new_binary(OP_EQUAL, expr_new_reference(name), value);
}

/* A balanced tree, so that thousands of operands stay within the limit on nesting. */
static const Expr *any_of(char **words, size_t count, Condition condition)
{
    if (count <= 1)
        return count == 1 ? condition(*words) : expr_from_value(value_boolean(false));
    return expr_new_binary(OP_OR, any_of(words, count / 2, condition),
                           any_of(words + count / 2, count - count / 2, condition));
}

static const Expr *starts_with(const Name *name, const char *start)
{
    const Expr *arguments[] = {expr_new_reference(name), expr_from_integer(0),
                               expr_from_integer((int64_t)strlen(start))};
    const Expr *prefix = expr_new_call(NAME("substr"), arguments, G_N_ELEMENTS(arguments));
    return expr_new_binary(OP_EQUAL, prefix, expr_from_string(start));
}

static const Expr *job_condition(const char *word)
{
    const char *id = strchr(word, '#');
    if (id != NULL && g_ascii_isdigit(id[1])) {
        g_autofree char *schedd = g_strndup(word, id + 1 - word),
                        *own = g_strndup(id + 1, strcspn(id + 1, "#"));
        return expr_new_binary(OP_AND, job_condition(own), starts_with(NAME("GlobalJobId"), schedd));
    }
    if (!g_ascii_isdigit(*word))
        return equals(strchr(word, '@') != NULL ? NAME("User") : NAME("Owner"), expr_from_string(word));
    char *rest = NULL;
    const Expr *cluster = equals(NAME("ClusterId"), expr_from_integer(g_ascii_strtoll(word, &rest, 10)));
    if (rest[0] == '\0' || rest[1] == '\0')
        return cluster;
    return expr_new_binary(OP_AND, cluster,
                           equals(NAME("ProcId"), expr_from_integer(g_ascii_strtoll(rest + 1, NULL, 10))));
}

const Expr *jobs_named(char **words, size_t count, GError **error)
{
    for (size_t i = 0; i < count; i++) {
        const char *rest = words[i] + strspn(words[i], G_CSET_DIGITS);
        if (rest > words[i] && *rest != '\0' &&
            (*rest != '.' || rest[1 + strspn(rest + 1, G_CSET_DIGITS)] != '\0')) {
            usage_error(error, "'%s' is not a job id, such as 12 or 12.0", words[i]);
            return NULL;
        }
    }
    return any_of(words, count, job_condition);
}

const Expr *jobs_of_submitter(const char *name)
{
    g_autofree char *account = g_strndup(name, strcspn(name, "@"));
    return expr_new_binary(
        OP_OR, equals(strchr(name, '@') != NULL ? NAME("User") : NAME("Owner"), expr_from_string(name)),
        equals(NAME("AccountingGroup"), expr_from_string(account)));
}

const Expr *jobs_of_owner(const char *owner)
{
    return equals(NAME("Owner"), expr_from_string(owner));
}

/* A host may be named without its domain. */
static const Expr *slot_condition(const char *word)
{
    const Expr *named = expr_new_binary(OP_OR, equals(NAME("Name"), expr_from_string(word)),
                                        equals(NAME("Machine"), expr_from_string(word)));
    g_autofree char *start = g_strconcat(word, ".", NULL);
    return expr_new_binary(OP_OR, named,
                           starts_with(strchr(word, '@') != NULL ? NAME("Name") : NAME("Machine"), start));
}

const Expr *slots_named(char **words, size_t count)
{
    return any_of(words, count, slot_condition);
}
