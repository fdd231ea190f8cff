#include "tools/web/search.h"

#include "config/suggest.h"

#include <string.h>

enum {
    MOST_SHOWN = 40
};

typedef struct {
    const char *kind, *title;
    GPtrArray *names; /* that have the word in them */
} Found;

typedef struct {
    Page *page;
    const char *word;
    Suggestion suggestion;
    const char *exact_kind, *exact_name;
    guint exact_count;
} Search;

/* A user may be named without a domain or a group, and a machine without a domain. */
static void consider(Search *search, Found *found, const char *name, char before_domain)
{
    const char *at = strcasestr(name, search->word);
    if (at == NULL) {
        const char *end = strchrnul(name, before_domain), *dot = memrchr(name, '.', end - name);
        const char *start = dot != NULL ? dot + 1 : name;
        suggestion_offer(&search->suggestion, page_text(search->page, "%.*s", (int)(end - start), start));
        return;
    }
    g_ptr_array_add(found->names, (void *)name);
    if ((at == name || (before_domain == '@' && at[-1] == '.')) &&
        (at[strlen(search->word)] ?: before_domain) == before_domain) {
        search->exact_kind = found->kind;
        search->exact_name = name;
        search->exact_count++;
    }
}

static void find_users(Search *search, Found *found, const Negotiation *negotiation)
{
    const GPtrArray *submitters = pool_submitters(negotiation->pool),
                    *accounts = ledger_accounts(negotiation->ledger);
    for (guint i = 0; i < submitters->len; i++)
        consider(search, found, ((const Submitter *)submitters->pdata[i])->name, '@');
    for (guint i = 0; i < accounts->len; i++) {
        const Account *account = accounts->pdata[i];
        if (!account->is_group && pool_find_submitter(negotiation->pool, account->name) == NULL)
            consider(search, found, account->name, '@');
    }
}

static void go_to(Page *page, const char *kind, const char *name)
{
    page->status = STATUS_SEE_OTHER;
    page->title = page_address(page, "/why", kind, name, NULL);
}

static int compare_names(const void *left, const void *right)
{
    return strverscmp(*(const char *const *)left, *(const char *const *)right);
}

static void write_found(Page *page, const Found *found)
{
    if (found->names->len == 0)
        return;
    g_ptr_array_sort(found->names, compare_names);
    page_printf(page, "<section><h2>%s</h2><ul class='found'>\n", found->title);
    for (guint i = 0; i < MIN(found->names->len, MOST_SHOWN); i++) {
        page_printf(page, "<li>");
        page_link(page, found->kind, found->names->pdata[i]);
        page_printf(page, "</li>\n");
    }
    page_printf(page, "</ul>\n");
    print_rest(found->names->len, MOST_SHOWN, found->kind);
    page_printf(page, "</section>\n");
}

static bool names_jobs(Inquiry *inquiry, char *word)
{
    g_autoptr(GPtrArray) jobs = inquiry_find_jobs(inquiry, &word, 1, NULL);
    return jobs != NULL;
}

void search_write(Page *page, const char *typed)
{
    Inquiry *inquiry = page->reading->inquiry;
    /* As it may be copied from a sentence. */
    g_autoptr(GRegex) padding = g_regex_new("^\\s*((job|user|machine)\\s+(?=\\S))?|(?<=\\w)[\\s,;:.?]+$",
                                            G_REGEX_RAW | G_REGEX_CASELESS, 0, NULL);
    g_autofree char *word = g_regex_replace_literal(padding, typed, -1, 0, "", 0, NULL);
    bool is_job_id = g_regex_match_simple("^(.*#)?[0-9]+(\\.[0-9]+)?$", word, G_REGEX_RAW, 0);
    g_autoptr(GPtrArray) user_names = g_ptr_array_new(), machine_names = g_ptr_array_new();
    Found users = {"user", "Users", user_names}, machines = {"machine", "Machines", machine_names};
    Search search = {page, word, .suggestion.typed = word};
    find_users(&search, &users, inquiry->negotiation);
    const GPtrArray *all = page->reading->cores->machines;
    for (guint i = 0; i < all->len; i++)
        consider(&search, &machines, ((const Machine *)all->pdata[i])->name, '.');
    guint count = user_names->len + machine_names->len;
    /* A word may also be an owner whose jobs are all held, or are charged to another name. */
    if ((is_job_id && count == 0) || ((is_job_id || search.exact_count == 0) && names_jobs(inquiry, word))) {
        go_to(page, "job", word);
    } else if (search.exact_count == 1) {
        go_to(page, search.exact_kind, search.exact_name);
    } else if (count > 0) {
        page_heading(page, "Search", word);
        write_found(page, &users);
        write_found(page, &machines);
    } else if (strchr(word, '@') != NULL && g_ascii_strncasecmp(word, "slot", strlen("slot")) == 0) {
        go_to(page, "machine", word);
    } else {
        g_autofree char *hint = suggestion_hint(&search.suggestion);
        page_fail(page, STATUS_NOT_FOUND, "Not found",
                  page_text(page, "No job, user or machine has %s in its name%s", word, hint));
    }
}
