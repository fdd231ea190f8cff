#include "worker/users.h"

#include "worker/system.h"

#include <grp.h>
#include <limits.h>
#include <pwd.h>
#include <unistd.h>

static const double KEPT_SECONDS = 1;

enum {
    USUAL_GROUPS = 64
};

static void user_free(void *data)
{
    JobUser *user = data;
    g_free(user->name);
    g_free(user->home);
    g_clear_pointer(&user->groups, g_array_unref);
    g_free(user);
}

JobUser *user_find(const char *name)
{
    static GHashTable *known;
    static double expiry;
    if (system_clock() >= expiry) {
        g_clear_pointer(&known, g_hash_table_unref);
        known = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, user_free);
        expiry = system_clock() + KEPT_SECONDS;
    }
    JobUser *user = g_hash_table_lookup(known, name);
    if (user != NULL)
        return user;
    const struct passwd *account = getpwnam(name);
    if (account == NULL || (geteuid() != 0 && geteuid() != account->pw_uid))
        return NULL;
    user = g_new(JobUser, 1);
    *user = (JobUser){g_strdup(name), g_strdup(account->pw_dir), account->pw_uid, account->pw_gid, NULL};
    g_hash_table_insert(known, user->name, user);
    return user;
}

GArray *user_groups(JobUser *user)
{
    if (user->groups != NULL)
        return user->groups;
    user->groups = g_array_new(FALSE, TRUE, sizeof(gid_t));
    int count = USUAL_GROUPS;
    do
        g_array_set_size(user->groups, count);
    while (getgrouplist(user->name, user->gid, (gid_t *)user->groups->data, &count) < 0);
    return g_array_set_size(user->groups, MIN(count, NGROUPS_MAX));
}
