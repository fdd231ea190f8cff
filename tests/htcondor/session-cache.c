/* Which session a cache gives, and for how long. */
#include "htcondor/cedar/session-cache.h"
#include "tests/support/suite.h"

static void add(SessionCache *cache, const char *id, const char *address, const char *commands,
                SessionLifetime lifetime)
{
    g_autoptr(Session) session = session_new(id, &(CedarKey){{7}}, &(CedarPeer){0}, commands);
    session->address = g_strdup(address);
    session_cache_add(cache, session, lifetime, 0);
}

static bool has(SessionCache *cache, const char *id, double now)
{
    g_autoptr(Session) session = session_cache_find_by_id(cache, id, now);
    return session != NULL;
}

static void assert_call_uses(SessionCache *cache, const char *address, int64_t command, const char *id)
{
    g_autoptr(Session) session = session_cache_find_for_call(cache, address, command, 1);
    ck_assert_pstr_eq(session != NULL ? session->id : NULL, id);
}

START_TEST(a_session_is_for_its_server_and_commands)
{
    g_autoptr(SessionCache) cache = session_cache_new();
    add(cache, "reading", "<a>", "5,60007", (SessionLifetime){100, 0});
    add(cache, "writing", "<a>", "49", (SessionLifetime){100, 0});
    add(cache, "other", "<b>", "5", (SessionLifetime){100, 0});
    assert_call_uses(cache, "<a>", 5, "reading");
    assert_call_uses(cache, "<a>", 49, "writing");
    assert_call_uses(cache, "<a>", 6, NULL);
    session_cache_remove_address(cache, "<a>");
    assert_call_uses(cache, "<a>", 5, NULL);
    assert_call_uses(cache, "<a>", 49, NULL);
    assert_call_uses(cache, "<b>", 5, "other");
}
END_TEST

START_TEST(use_renews_the_lease_but_not_the_duration)
{
    g_autoptr(SessionCache) cache = session_cache_new();
    add(cache, "used", NULL, "", (SessionLifetime){100, 10});
    add(cache, "unused", NULL, "", (SessionLifetime){100, 10});
    add(cache, "no lease", NULL, "", (SessionLifetime){100, 0});
    add(cache, "no duration", NULL, "", (SessionLifetime){0, 10});
    ck_assert(!has(cache, "no duration", 0) && !has(cache, "unused", 10));
    for (int now = 9; now < 100; now += 9)
        ck_assert(has(cache, "used", now));
    ck_assert(has(cache, "no lease", 99));
    ck_assert(!has(cache, "used", 100) && !has(cache, "no lease", 100));
}
END_TEST

START_TEST(a_full_cache_drops_the_longest_unused)
{
    g_autoptr(SessionCache) cache = session_cache_new();
    for (int i = 0; i <= SESSION_CACHE_CAPACITY; i++) {
        g_autofree char *id = g_strdup_printf("%d", i);
        add(cache, id, NULL, "", (SessionLifetime){100, 0});
        ck_assert(has(cache, "0", 0));
    }
    ck_assert(!has(cache, "1", 0) && has(cache, "2", 0));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("session-cache");
    TCase *cases = tcase_create("session-cache");
    tcase_add_test(cases, a_session_is_for_its_server_and_commands);
    tcase_add_test(cases, use_renews_the_lease_but_not_the_duration);
    tcase_add_test(cases, a_full_cache_drops_the_longest_unused);
    suite_add_tcase(suite, cases);
    return suite;
}
